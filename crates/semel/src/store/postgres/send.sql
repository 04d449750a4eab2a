
-- Stages a message, which is a row with no value and its payload. Gives false if the key has a message already.
--
-- `due` is NULL if the message is due `delay` from now. Only this function reads the clock, since a step between two
-- readings would pass for a delay.
CREATE OR REPLACE FUNCTION semel._enqueue(
    destination text, caller text, key text, fingerprint bytea, payload text, due timestamptz,
    fields jsonb DEFAULT NULL, group_name text DEFAULT NULL, headers text DEFAULT '', delay interval DEFAULT '0')
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
#variable_conflict use_variable
DECLARE
    scope   text := 'destination:' || destination;
    id      bytea := semel._id(scope, caller, key);
    seq     bigint;
    earlier record;
    moment  timestamptz := clock_timestamp();
    clock   record;
BEGIN
    SELECT * INTO clock FROM semel._clock(moment);
    due := coalesce(due, clock.stamp + delay);
    LOOP
        INSERT INTO semel.ids AS i (id) VALUES (id) ON CONFLICT ON CONSTRAINT ids_pkey DO NOTHING RETURNING i.record INTO seq;
        EXIT WHEN FOUND;

        SELECT r.seq, r.fingerprint, r.made_at, r.expires_at INTO earlier
        FROM semel.ids i LEFT JOIN LATERAL (SELECT * FROM semel.records r WHERE r.seq = i.record LIMIT 1) r ON true
        WHERE i.id = id;
        -- The record may have been swept since the insert.
        CONTINUE WHEN NOT FOUND;
        IF earlier.seq IS NULL THEN
            RAISE 'the ledger is damaged: this key is in semel.ids and not in semel.records' USING ERRCODE = 'data_corrupted';
        ELSIF semel._has_expired(earlier.made_at, earlier.expires_at) THEN
            PERFORM semel._remove(ARRAY (
                SELECT r.seq FROM semel.records r WHERE r.seq = earlier.seq AND r.expires_at <= earlier.expires_at FOR UPDATE));
        ELSIF earlier.fingerprint <> fingerprint
            AND NOT semel._was_posted_under_schema_1(earlier.seq, earlier.fingerprint, payload) THEN
            RAISE 'this key was used for a different payload' USING ERRCODE = 'SE002',
                HINT = 'A repeat must have the same payload; a new message needs a new key.';
        ELSE
            RETURN false;
        END IF;
    END LOOP;
    INSERT INTO semel.records (
        seq, revision, id, scope, caller, key, state, fingerprint, route, destination, made_at, started_at, due_at,
        queued_at, fields, group_name)
    VALUES (
        seq, txid_current(), id, scope, caller, key, CASE WHEN group_name IS NULL THEN 'queued' ELSE 'waiting' END,
        fingerprint, destination, destination, clock.stamp,
        least(clock.stamp, due), CASE WHEN due <= clock.stamp THEN least(due, clock.latest) ELSE due END, due,
        fields, group_name);
    INSERT INTO semel.payloads (record, headers, body)
    VALUES (seq, convert_to(E'content-type:application/json\n' || headers, 'UTF8'), convert_to(payload, 'UTF8'));
    IF group_name IS NOT NULL THEN
        INSERT INTO semel.changed_groups VALUES (destination, group_name);
    END IF;
    RETURN true;
END $$;

CREATE OR REPLACE FUNCTION semel._require_message_name(destination text, key text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF semel._is_name(destination) IS NOT TRUE THEN
        RAISE 'a destination''s name is 1 to 64 letters, digits, _, . or -' USING ERRCODE = 'SE001';
    ELSIF semel._is_key(key) IS NOT TRUE THEN
        RAISE 'a key is 1 to 255 printable ASCII characters' USING ERRCODE = 'SE001';
    END IF;
END $$;

-- Gives the fields of a hand-over as they are stored: an object of strings, or NULL if there are none.
CREATE OR REPLACE FUNCTION semel._given_fields(fields jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    is_valid boolean := jsonb_typeof(fields) = 'object';
BEGIN
    IF is_valid THEN
        SELECT jsonb_object_agg(f.key, f.value),
               count(*) <= 32 AND bool_and(
                   octet_length(f.key) BETWEEN 1 AND 64 AND octet_length(f.value) <= 512
                   AND jsonb_typeof(fields -> f.key) NOT IN ('object', 'array')) IS NOT FALSE
        INTO fields, is_valid FROM jsonb_each_text(fields) f WHERE f.value IS NOT NULL;
    END IF;
    IF NOT is_valid THEN
        RAISE 'fields are a JSON object of up to 32 strings or numbers, with names of 1 to 64 bytes and values of up to 512'
            USING ERRCODE = 'SE001';
    END IF;
    RETURN fields;
END $$;

CREATE OR REPLACE FUNCTION semel.send(
    destination text, key text, payload jsonb, delay interval DEFAULT '0',
    fields jsonb DEFAULT NULL, "group" text DEFAULT NULL, traceparent text DEFAULT NULL)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    body    text := payload::text;
    headers text := '';
BEGIN
    IF (semel._is_name(destination) AND semel._is_key(key)) IS NOT TRUE THEN
        PERFORM semel._require_message_name(destination, key);
    ELSIF (octet_length(body) <= 10 * 1024 * 1024) IS NOT TRUE THEN
        RAISE 'a payload is at most 10 MiB, and not NULL' USING ERRCODE = 'SE001';
    ELSIF delay > interval '3650 days' THEN
        RAISE 'a delay is at most 3650 days' USING ERRCODE = 'SE001';
    ELSIF octet_length("group") NOT BETWEEN 1 AND 255 OR "group" ~ E'[\\u0001-\\u001f\\u007f-\\u009f]' THEN
        RAISE 'a group is 1 to 255 bytes without control characters' USING ERRCODE = 'SE001';
    END IF;
    IF fields IS NOT NULL THEN
        fields := semel._given_fields(nullif(fields, 'null'));
    END IF;
    -- The trace comes from a client, so one that is not valid is passed over and fails no transaction.
    traceparent := btrim(traceparent, E' \t\r\n');
    IF traceparent ~ '^(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$' THEN
        headers := 'traceparent:' || traceparent || E'\n';
    END IF;
    RETURN semel._enqueue(
        destination, '', key, semel._fingerprint(payload), body, NULL, fields, "group", headers, greatest(delay, '0'));
END $$;
