
-- Gives false if the key has a message already.
CREATE FUNCTION semel._enqueue(
    destination text, caller text, key text, fingerprint bytea, payload text, due timestamptz)
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
#variable_conflict use_variable
DECLARE
    scope   text := 'destination:' || destination;
    id      bytea := semel._id(scope, caller, key);
    seq     bigint;
    earlier record;
BEGIN
    LOOP
        INSERT INTO semel.ids AS i (id) VALUES (id) ON CONFLICT ON CONSTRAINT ids_pkey DO NOTHING RETURNING i.record INTO seq;
        EXIT WHEN FOUND;

        SELECT r.seq, r.fingerprint, r.expires_at INTO earlier
        FROM semel.ids i LEFT JOIN LATERAL (SELECT * FROM semel.records r WHERE r.seq = i.record LIMIT 1) r ON true
        WHERE i.id = id;
        -- Swept since the insert.
        CONTINUE WHEN NOT FOUND;
        IF earlier.seq IS NULL THEN
            RAISE 'the ledger is damaged: this key is in semel.ids and not in semel.records' USING ERRCODE = 'data_corrupted';
        ELSIF earlier.expires_at <= now() THEN
            PERFORM semel._remove(ARRAY (
                SELECT r.seq FROM semel.records r WHERE r.seq = earlier.seq AND r.expires_at <= now() FOR UPDATE));
        ELSIF earlier.fingerprint <> fingerprint THEN
            RAISE 'this key was used for a different payload' USING ERRCODE = 'SE002',
                HINT = 'A repeat must have the same payload; a new message needs a new key.';
        ELSE
            RETURN false;
        END IF;
    END LOOP;
    INSERT INTO semel.records (
        seq, revision, id, scope, caller, key, state, fingerprint, route, method, path, token, attempts, is_repeat,
        deadline, settles_at, started_at, changed_at, due_at, steps, destination, queued_at, tries, accepted)
    VALUES (
        seq, txid_current(), id, scope, caller, key, 'queued', fingerprint, destination, '', '', id, 0, false,
        now(), now(), now(), now(), due, 0, destination, due, 0, false);
    INSERT INTO semel.payloads (record, headers, body)
    VALUES (seq, convert_to(E'content-type:application/json\n', 'UTF8'), convert_to(payload, 'UTF8'));
    RETURN true;
END $$;

CREATE FUNCTION semel.send(destination text, key text, payload jsonb, delay interval DEFAULT '0')
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    body text := payload::text;
BEGIN
    IF semel._is_name(destination) IS NOT TRUE THEN
        RAISE 'a destination''s name is 1 to 64 letters, digits, _, . or -' USING ERRCODE = 'SE001';
    ELSIF semel._is_key(key) IS NOT TRUE THEN
        RAISE 'a key is 1 to 255 printable ASCII characters' USING ERRCODE = 'SE001';
    ELSIF (octet_length(body) <= 10 * 1024 * 1024) IS NOT TRUE THEN
        RAISE 'a payload is at most 10 MiB, and not NULL' USING ERRCODE = 'SE001';
    ELSIF (delay <= interval '3650 days') IS NOT TRUE THEN
        RAISE 'a delay is at most 3650 days, and not NULL' USING ERRCODE = 'SE001';
    END IF;
    RETURN semel._enqueue(
        destination, '', key, semel._fingerprint(payload), body, clock_timestamp() + greatest(delay, '0'));
END $$;

-- Opens or closes `case`, and then holds or enqueues `report`, as far as the notice has them. Gives false, and
-- reports nothing, if the case was so already.
CREATE FUNCTION semel._notice(notice jsonb) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    c      semel.cases := jsonb_populate_record(NULL::semel.cases, coalesce(notice -> 'case', '{}'));
    report jsonb := notice -> 'report';
BEGIN
    IF c.opened_at IS NOT NULL THEN
        INSERT INTO semel.cases (id, cause, record, destination, report_to, opened_at, opened_by, summary)
        VALUES (c.id, c.cause, c.record, c.destination, c.report_to, c.opened_at, c.opened_by, c.summary)
        ON CONFLICT DO NOTHING;
    ELSIF c.closed_at IS NOT NULL THEN
        UPDATE semel.cases
        SET closed_at = c.closed_at, closed_by = c.closed_by, resolution = c.resolution, expires_at = c.expires_at
        WHERE id = c.id AND closed_at IS NULL;
    END IF;
    IF c.id IS NOT NULL AND NOT FOUND THEN
        RETURN false;
    ELSIF report ->> 'topic' IS NOT NULL THEN
        INSERT INTO semel.held (topic, destination, json)
        VALUES (report ->> 'topic', report ->> 'destination', report ->> 'json');
    ELSIF report IS NOT NULL THEN
        PERFORM semel._enqueue(
            report ->> 'destination', report ->> 'caller', report ->> 'key', NULL, report ->> 'json', clock_timestamp());
    END IF;
    RETURN true;
END $$;

CREATE FUNCTION semel._is_stopped(name text) RETURNS boolean LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN EXISTS (SELECT FROM semel.destinations d WHERE d.name = _is_stopped.name AND d.held_until > now())
        OR EXISTS (SELECT FROM semel.cases c
                   WHERE c.record IS NULL AND c.closed_at IS NULL AND c.destination = name AND c.cause = 'paused');
END $$;

CREATE FUNCTION semel._due(name text, queued_from timestamptz, skip bytea[], most integer, max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    states text[] := CASE WHEN queued_from IS NULL THEN '{running,unknown,accepted,queued}' ELSE '{queued}' END;
BEGIN
    IF semel._is_stopped(name) THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT due.r, p.headers, octet_length(p.body), CASE WHEN octet_length(p.body) <= max_body THEN p.body END
    FROM unnest(states) wanted
    CROSS JOIN LATERAL (
        SELECT r, r.seq FROM semel.records r
        WHERE r.expires_at IS NULL AND r.destination = name AND r.state = wanted
          AND r.due_at BETWEEN coalesce(queued_from, '-infinity') AND now() AND r.id <> ALL (skip)
        ORDER BY r.due_at LIMIT most
    ) due
    LEFT JOIN LATERAL (SELECT p.headers, p.body FROM semel.payloads p WHERE p.record = due.seq LIMIT 1) p ON true
    LIMIT most;
END $$;

CREATE FUNCTION semel._announce(names text[], named_for interval) RETURNS SETOF text
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    used text := '';
BEGIN
    -- Seldom a write. The names are sorted, so that no two relays deadlock.
    INSERT INTO semel.destinations (name, named_at)
    SELECT own, now() FROM unnest(names) own
    WHERE NOT EXISTS (SELECT FROM semel.destinations d WHERE d.name = own AND d.named_at > now() - named_for / 3)
    ON CONFLICT (name) DO UPDATE SET named_at = now();
    LOOP
        SELECT r.destination INTO used FROM semel.records r
        WHERE r.expires_at IS NULL AND r.destination > used ORDER BY r.destination LIMIT 1;
        EXIT WHEN used IS NULL;
        CONTINUE WHEN EXISTS (SELECT FROM semel.destinations d WHERE d.name = used AND d.named_at > now() - named_for);
        IF EXISTS (SELECT FROM semel.records r WHERE r.expires_at IS NULL AND r.destination = used AND r.due_at IS NOT NULL) THEN
            RETURN NEXT used;
        END IF;
    END LOOP;
END $$;
