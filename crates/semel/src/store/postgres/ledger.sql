
-- The functions whose names start with an underscore are Semel's own, and may change. A plan is kept
-- for the life of a connection, and one made while the tables were empty would scan them. So these
-- functions rule that out, and join no table to a list.

-- Checked with every write, since a reload or a failover can change the answer.
CREATE FUNCTION semel._require_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE 'the server is a standby; connect to the primary';
    ELSIF current_setting('fsync') = 'off' THEN
        RAISE 'fsync is off, so a commit could be lost; turn it on';
    ELSIF current_setting('synchronous_commit') = 'off' THEN
        RAISE 'synchronous_commit is off, so a commit could be lost; turn it on for this role';
    END IF;
END $$;

CREATE FUNCTION semel._read(ids bytea[], max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT r, a.headers, octet_length(a.body), CASE WHEN octet_length(a.body) <= max_body THEN a.body END
    FROM semel.records r
    LEFT JOIN LATERAL (
        SELECT a.headers, a.body FROM semel.answers a
        WHERE r.state <> 'running' AND a.record = r.seq AND a.expires_at > now() LIMIT 1
    ) a ON true
    WHERE r.seq = ANY (ARRAY (SELECT i.record FROM semel.ids i WHERE i.id = ANY (ids)));
END $$;

CREATE FUNCTION semel._seqs(ids bytea[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN ARRAY (SELECT i.record FROM semel.ids i WHERE i.id = ANY (ids));
END $$;

-- The caller holds the locks on these records.
CREATE FUNCTION semel._remove(seqs bigint[]) RETURNS integer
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

-- Makes each change whose record is still as it was read, and gives the places of those, from 1, with
-- their records' numbers. It decides nothing.
--
-- Each array has an entry for each change. The first `new_count` make records, and the rest replace
-- those whose revision is `was`. The new ones are sorted by id and the rest are locked by number, so that
-- no two batches deadlock. The change at place n gives its record the revision `base` + n.
CREATE FUNCTION semel._write(
    base bigint, new_count integer, seq bigint[], was bigint[],
    id bytea[], scope text[], caller text[], key text[], state text[], fingerprint bytea[], owner bytea[],
    route text[], method text[], path text[], fields jsonb[], report_to text[], token bytea[], attempts bigint[],
    is_repeat boolean[], deadline timestamptz[], settles_at timestamptz[], status integer[],
    started_at timestamptz[], changed_at timestamptz[], due_at timestamptz[], expires_at timestamptz[],
    steps bigint[], destination text[], queued_at timestamptz[], tries bigint[], accepted boolean[],
    case_id bytea[], case_cause text[], case_report_to text[],
    action text[], body_expires_at timestamptz[], headers bytea[], body bytea[], history jsonb, notices jsonb,
    OUT began_at timestamptz, OUT places integer[], OUT seqs bigint[])
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET lock_timeout = '5s' AS $$
#variable_conflict use_variable
DECLARE
    old_seqs bigint[] := seq[new_count + 1:];
    written  record;
    notice   jsonb;
BEGIN
    began_at := clock_timestamp();
    places := '{}';
    seqs := '{}';
    PERFORM semel._require_durable();
    IF new_count > 0 THEN
        WITH named AS (
            INSERT INTO semel.ids AS i (id) SELECT unnest(id[:new_count])
            ON CONFLICT ON CONSTRAINT ids_pkey DO NOTHING
            RETURNING i.record, array_position(id, i.id) AS n
        ), made AS (
            INSERT INTO semel.records (
                seq, revision, id, scope, caller, key, state, fingerprint, owner, route, method, path, fields, report_to,
                token, attempts, is_repeat, deadline, settles_at, status, started_at, changed_at, due_at,
                expires_at, steps, destination, queued_at, tries, accepted, case_id, case_cause, case_report_to)
            SELECT
                named.record, base + n, id[n], scope[n], caller[n], key[n], state[n], fingerprint[n], owner[n], route[n],
                method[n], path[n], fields[n], report_to[n], token[n], attempts[n], is_repeat[n], deadline[n],
                settles_at[n], status[n], started_at[n], changed_at[n], due_at[n], expires_at[n], steps[n],
                destination[n], queued_at[n], tries[n], accepted[n], case_id[n], case_cause[n], case_report_to[n]
            FROM named)
        SELECT places || array_agg(n), seqs || array_agg(named.record) INTO places, seqs FROM named;
    END IF;
    IF cardinality(old_seqs) > 0 THEN
        WITH replaced AS (
            UPDATE semel.records r SET (
                revision, state, fingerprint, owner, route, method, path, fields, report_to, token, attempts,
                is_repeat, deadline, settles_at, status, started_at, changed_at, due_at, expires_at, steps,
                destination, queued_at, tries, accepted, case_id, case_cause, case_report_to
            ) = (SELECT
                base + n, state[n], fingerprint[n], owner[n], route[n], method[n], path[n], fields[n], report_to[n],
                token[n], attempts[n], is_repeat[n], deadline[n], settles_at[n], status[n], started_at[n],
                changed_at[n], due_at[n], expires_at[n], steps[n], destination[n], queued_at[n], tries[n],
                accepted[n], case_id[n], case_cause[n], case_report_to[n]
            FROM (SELECT new_count + array_position(old_seqs, r.seq) AS n OFFSET 0) own)
            WHERE r.seq = ANY (old_seqs) AND r.revision = was[new_count + array_position(old_seqs, r.seq)]
            RETURNING r.seq AS record, r.revision - base AS n)
        SELECT places || array_agg(n::integer), seqs || array_agg(replaced.record) INTO places, seqs FROM replaced;
    END IF;

    IF 'answer' = ANY (action) THEN
        INSERT INTO semel.answers (record, expires_at, headers, body)
        SELECT w.record, body_expires_at[n], headers[n], body[n] FROM unnest(places, seqs) w (n, record) WHERE action[n] = 'answer'
        ON CONFLICT ON CONSTRAINT answers_pkey DO UPDATE
        SET expires_at = excluded.expires_at, headers = excluded.headers, body = excluded.body;
    END IF;
    IF 'payload' = ANY (action) THEN
        -- The expired answer of an earlier use of the key would take this payload with it.
        DELETE FROM semel.answers a
        WHERE a.record = ANY (ARRAY (SELECT seq[n] FROM unnest(places) n WHERE n > new_count AND action[n] = 'payload'));
        INSERT INTO semel.payloads (record, headers, body)
        SELECT w.record, headers[n], body[n] FROM unnest(places, seqs) w (n, record) WHERE action[n] = 'payload'
        ON CONFLICT ON CONSTRAINT payloads_pkey DO UPDATE SET headers = excluded.headers, body = excluded.body;
    END IF;
    IF 'retime' = ANY (action) THEN
        FOR written IN SELECT * FROM unnest(places, seqs) w (n, record) WHERE action[n] = 'retime' LOOP
            UPDATE semel.answers a SET expires_at = body_expires_at[written.n] WHERE a.record = written.record;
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
    IF notices <> '[]' THEN
        FOR notice IN SELECT n FROM jsonb_array_elements(notices) n WHERE (n -> 'n')::integer = ANY (places) LOOP
            PERFORM semel._notice(notice);
        END LOOP;
    END IF;
END $$;

-- It waits for no lock: a row that another holds is left for the next time.
CREATE FUNCTION semel._keep_until(ids bytea[], until timestamptz) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    seqs bigint[] := semel._seqs(ids);
BEGIN
    UPDATE semel.records SET expires_at = until WHERE seq = ANY (ARRAY (
        SELECT seq FROM semel.records WHERE seq = ANY (seqs) AND expires_at BETWEEN now() AND until FOR UPDATE SKIP LOCKED));
    UPDATE semel.answers SET expires_at = until WHERE record = ANY (ARRAY (
        SELECT record FROM semel.answers WHERE record = ANY (seqs) AND expires_at BETWEEN now() AND until FOR UPDATE SKIP LOCKED));
    UPDATE semel.claims SET expires_at = until WHERE id = ANY (ARRAY (
        SELECT id FROM semel.claims WHERE id = ANY (ids) AND expires_at BETWEEN now() AND until FOR UPDATE SKIP LOCKED));
END $$;

-- Removes up to `batch` of each kind of thing that has expired, and gives the largest count. It waits
-- for no lock, and gives 0 while another is sweeping.
CREATE FUNCTION semel.sweep(batch integer DEFAULT 1000) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    seqs bigint[];
    ids  bytea[];
    most integer;
BEGIN
    IF NOT pg_try_advisory_xact_lock(495622907245) THEN
        RETURN 0;
    END IF;
    seqs := ARRAY (
        SELECT record FROM semel.answers WHERE expires_at <= now() ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    DELETE FROM semel.answers WHERE record = ANY (seqs);
    DELETE FROM semel.payloads WHERE record = ANY (seqs);
    most := cardinality(seqs);

    seqs := ARRAY (
        SELECT seq FROM semel.records WHERE expires_at <= now() ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    most := greatest(most, semel._remove(seqs));

    ids := ARRAY (
        SELECT id FROM semel.claims WHERE expires_at <= now() ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    DELETE FROM semel.claims WHERE id = ANY (ids);
    most := greatest(most, cardinality(ids));

    ids := ARRAY (
        SELECT id FROM semel.unseen WHERE at <= now() - interval '1 day' ORDER BY at LIMIT batch FOR UPDATE SKIP LOCKED);
    DELETE FROM semel.unseen WHERE id = ANY (ids);
    most := greatest(most, cardinality(ids));

    ids := ARRAY (SELECT id FROM semel.cases WHERE expires_at <= now() ORDER BY expires_at LIMIT batch);
    DELETE FROM semel.cases WHERE id = ANY (ids);
    RETURN greatest(most, cardinality(ids));
END $$;
