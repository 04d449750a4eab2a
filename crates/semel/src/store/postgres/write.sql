
-- Makes this transaction's commit as durable as the server is set up to make any. Every write calls this, since a
-- reload or a failover can change the answer.
CREATE OR REPLACE FUNCTION semel._require_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE 'the server is a standby; connect to the primary';
    ELSIF current_setting('fsync') = 'off' THEN
        -- Neon keeps nothing on the server's own disk. A commit there waits for its storage as for a standby.
        IF (current_setting('neon.timeline_id', true) <> ''
            AND current_setting('synchronous_standby_names') = 'walproposer') IS NOT TRUE THEN
            RAISE 'fsync is off, so a commit could be lost; turn it on';
        END IF;
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        RAISE 'synchronous_commit is off, so a commit could be lost; turn it on for this role';
    ELSIF current_setting('synchronous_commit') IN ('local', 'remote_write') THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    -- Only a warning tells the client that its commit's wait for a standby was cancelled.
    IF current_setting('client_min_messages') = 'error' THEN
        SET LOCAL client_min_messages = warning;
    END IF;
END $$;

-- A standby receives commits in order, so once it has this one, it has all that could be read before. A commit waits
-- for the standby only if it wrote something. The row is this transaction's own, so that no two wait for each other.
CREATE OR REPLACE FUNCTION semel._confirm() RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    own_key text;
BEGIN
    PERFORM semel._require_durable();
    own_key := 'confirm/' || txid_current();
    INSERT INTO semel.kv (key, value) VALUES (own_key, '');
    DELETE FROM semel.kv WHERE key = own_key;
END $$;

-- The caller holds the locks on these records.
CREATE OR REPLACE FUNCTION semel._remove(seqs bigint[]) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF cardinality(seqs) > 0 THEN
        WITH removed AS (DELETE FROM semel.records WHERE seq = ANY (seqs) RETURNING id)
        DELETE FROM semel.ids WHERE id = ANY (ARRAY (SELECT id FROM removed));
        DELETE FROM semel.history WHERE record = ANY (seqs);
        DELETE FROM semel.answers WHERE record = ANY (seqs);
        DELETE FROM semel.payloads WHERE record = ANY (seqs);
    END IF;
    RETURN cardinality(seqs);
END $$;

-- Makes each write whose record is still as it was read, and gives the places of those, from 1, with their records'
-- numbers. It decides nothing.
--
-- Each array has an entry for each write. The first `new_count` make records, and the rest replace those whose
-- revision is `was`. The new ones are sorted by id and the rest are locked by number, so that no two batches
-- deadlock. The number 0 stands for a claim.
CREATE OR REPLACE FUNCTION semel._write(
    new_count integer, seq bigint[], was bigint[], revision bigint[], id bytea[],
    scope text[], caller text[], key text[], state text[], fingerprint bytea[], route text[], fields text[],
    destination text[], started_at timestamptz[], due_at timestamptz[], expires_at timestamptz[],
    queued_at timestamptz[], value text[], group_name text[], changes_group boolean[],
    action text[], body_expires_at timestamptz[], headers bytea[], body bytea[], history jsonb, effects jsonb,
    clock_offset float8, clock_lag float8,
    OUT began_at timestamptz, OUT places integer[], OUT seqs bigint[])
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET lock_timeout = '5s' AS $$
#variable_conflict use_variable
DECLARE
    old_seqs bigint[] := seq[new_count + 1:];
    place    integer;
    written  record;
BEGIN
    began_at := clock_timestamp();
    places := '{}';
    seqs := '{}';
    PERFORM semel._require_durable();
    -- An app's open transaction may hold a message or its key, and the batch must not wait for that.
    IF '' <> ANY (destination) THEN
        SET LOCAL lock_timeout = '100ms';
    END IF;
    IF new_count > 0 THEN
        WITH named AS (
            INSERT INTO semel.ids AS i (id) SELECT unnest(id[:new_count])
            ON CONFLICT ON CONSTRAINT ids_pkey DO NOTHING
            RETURNING i.record, array_position(id, i.id) AS n
        ), made AS (
            INSERT INTO semel.records (
                seq, revision, id, scope, caller, key, state, fingerprint, route, fields, destination, started_at,
                due_at, expires_at, queued_at, value, group_name, made_at)
            SELECT
                named.record, revision[n], id[n], scope[n], caller[n], key[n], state[n], fingerprint[n], route[n],
                fields[n]::jsonb, destination[n], started_at[n], due_at[n], expires_at[n], queued_at[n], value[n],
                group_name[n], clock_timestamp() + make_interval(secs => clock_offset)
            FROM named)
        SELECT places || array_agg(n), seqs || array_agg(named.record) INTO places, seqs FROM named;
    END IF;
    IF cardinality(old_seqs) > 0 THEN
        WITH replaced AS (
            UPDATE semel.records r SET (
                revision, state, fingerprint, route, fields, destination, started_at, due_at, expires_at, queued_at, value,
                group_name
            ) = (SELECT
                revision[n], state[n], fingerprint[n], route[n], fields[n]::jsonb, destination[n], started_at[n],
                due_at[n], expires_at[n], queued_at[n], value[n], group_name[n]
            FROM (SELECT new_count + array_position(old_seqs, r.seq) AS n OFFSET 0) own)
            WHERE r.seq = ANY (old_seqs) AND r.revision = was[new_count + array_position(old_seqs, r.seq)]
            RETURNING r.seq AS record, new_count + array_position(old_seqs, r.seq) AS n)
        SELECT places || array_agg(n), seqs || array_agg(replaced.record) INTO places, seqs FROM replaced;
    END IF;
    FOREACH place IN ARRAY array_positions(seq, 0::bigint) LOOP
        IF semel._write_claim(id[place], was[place], fields[place]::jsonb, expires_at[place], body[place]) THEN
            places := places || place;
            seqs := seqs || 0::bigint;
        END IF;
    END LOOP;

    IF true = ANY (changes_group) THEN
        INSERT INTO semel.changed_groups SELECT destination[n], group_name[n] FROM unnest(places) n WHERE changes_group[n];
    END IF;
    IF 'response' = ANY (action) THEN
        INSERT INTO semel.answers (record, expires_at, headers, body)
        SELECT w.record, body_expires_at[n], headers[n], body[n] FROM unnest(places, seqs) w (n, record) WHERE action[n] = 'response'
        ON CONFLICT ON CONSTRAINT answers_pkey DO UPDATE
        SET expires_at = excluded.expires_at, headers = excluded.headers, body = excluded.body;
    END IF;
    IF 'payload' = ANY (action) THEN
        -- The expired response of an earlier use of the key would take this payload with it.
        DELETE FROM semel.answers a
        WHERE a.record = ANY (ARRAY (SELECT seq[n] FROM unnest(places) n WHERE n > new_count AND action[n] = 'payload'));
        INSERT INTO semel.payloads (record, headers, body)
        SELECT w.record, headers[n], body[n] FROM unnest(places, seqs) w (n, record) WHERE action[n] = 'payload'
        ON CONFLICT ON CONSTRAINT payloads_pkey DO UPDATE SET headers = excluded.headers, body = excluded.body;
    END IF;
    IF action && '{retime,extend,erase}' THEN
        FOR written IN SELECT * FROM unnest(places, seqs) w (n, record) WHERE action[n] IN ('retime', 'extend', 'erase') LOOP
            IF action[written.n] = 'erase' THEN
                PERFORM semel._erase_words(written.record, id[written.n], body[written.n]);
            ELSE
                UPDATE semel.answers a SET expires_at = body_expires_at[written.n]
                WHERE a.record = written.record
                  AND (action[written.n] = 'retime' OR a.expires_at
                       BETWEEN now() + make_interval(secs => clock_offset - clock_lag) AND body_expires_at[written.n]);
            END IF;
        END LOOP;
    END IF;
    IF 'remove' = ANY (action) THEN
        PERFORM semel._remove(ARRAY (SELECT seq[n] FROM unnest(places) n WHERE action[n] = 'remove'));
    END IF;

    IF history <> '[]' THEN
        INSERT INTO semel.history (record, step, at, kind, state, person, detail)
        SELECT seqs[array_position(places, s.n)], s.step, s.at, s.kind, s.state, s.person, s.detail
        FROM jsonb_to_recordset(history)
            s (n integer, step bigint, at timestamptz, kind text, state text, person text, detail text)
        WHERE s.n = ANY (places);
    END IF;
    IF effects <> '[]' THEN
        PERFORM semel._apply(e -> 'effect') FROM jsonb_array_elements(effects) e WHERE (e -> 'n')::integer = ANY (places);
    END IF;
END $$;

-- Gives those of `ids` for which a transaction that is still open has made or locked a record. Only trying to do the
-- same shows that. Each try is undone, so the commit has nothing to wait for.
CREATE OR REPLACE FUNCTION semel._blocked(ids bytea[]) RETURNS SETOF bytea
LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '1ms' AS $$
DECLARE
    wanted bytea;
BEGIN
    SET LOCAL synchronous_commit = off;
    FOREACH wanted IN ARRAY ids LOOP
        BEGIN
            INSERT INTO semel.ids (id) VALUES (wanted) ON CONFLICT DO NOTHING;
            PERFORM FROM semel.records WHERE seq = (SELECT record FROM semel.ids WHERE id = wanted) FOR UPDATE NOWAIT;
            RAISE SQLSTATE 'SE000';
        EXCEPTION
            WHEN SQLSTATE 'SE000' THEN NULL;
            WHEN lock_not_available THEN RETURN NEXT wanted;
        END;
    END LOOP;
END $$;

-- Only a claim's fields, expiry and result can change. With NULL for `new_result`, the result stays.
CREATE OR REPLACE FUNCTION semel._write_claim(claim bytea, was bigint, new_fields jsonb, expiry timestamptz, new_result bytea)
RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    earlier record;
BEGIN
    SELECT claimed_at, fields INTO earlier FROM semel.claims WHERE id = claim AND xmin::text::bigint = was FOR UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM semel._index(true, earlier.claimed_at, claim, earlier.fields, new_fields);
    UPDATE semel.claims
    SET fields = new_fields, expires_at = expiry, result = coalesce(convert_from(new_result, 'UTF8')::jsonb, result)
    WHERE id = claim;
    RETURN true;
END $$;

-- Removes a record's response and the words of its history and cases, and replaces its payload if one is given.
CREATE OR REPLACE FUNCTION semel._erase_words(seq bigint, record_id bytea, payload bytea) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    -- The response's row stays, since it says when the payload expires.
    UPDATE semel.answers SET headers = NULL, body = NULL WHERE record = seq;
    UPDATE semel.payloads SET body = payload WHERE record = seq AND payload IS NOT NULL;
    UPDATE semel.history SET detail = 'erased' WHERE record = seq;
    DELETE FROM semel.notes WHERE case_id = ANY (ARRAY (SELECT id FROM semel.cases WHERE record = record_id));
    UPDATE semel.cases SET summary = 'Erased', resolution = 'Erased' WHERE record = record_id;
END $$;
