CREATE SCHEMA IF NOT EXISTS semel;

CREATE TABLE semel.records (
    -- A write is conditional on these two: `seq` tells a record from an earlier one with its id.
    seq         bigint      GENERATED ALWAYS AS IDENTITY,
    revision    bigint      NOT NULL DEFAULT 0,
    deadline    timestamptz NOT NULL,
    settles_at  timestamptz NOT NULL,
    started_at  timestamptz NOT NULL,
    changed_at  timestamptz NOT NULL,
    due_at      timestamptz,
    expires_at  timestamptz,
    attempts    bigint      NOT NULL,
    steps       bigint      NOT NULL,
    status      integer,
    is_repeat   boolean     NOT NULL,
    id          bytea       PRIMARY KEY,
    scope       text        NOT NULL,
    caller      text        NOT NULL,
    key         text        NOT NULL,
    state       text        NOT NULL,
    fingerprint bytea,
    owner       bytea,
    token       bytea       NOT NULL,
    route       text        NOT NULL,
    method      text        NOT NULL,
    path        text        NOT NULL,
    fields      jsonb       NOT NULL,
    -- Only for a key that was claimed in an app's transaction. It is kept as long as the key.
    result      jsonb,
    CONSTRAINT open_records_never_expire CHECK (expires_at IS NULL OR state NOT IN ('running', 'unknown')),
    CONSTRAINT running_records_are_watched CHECK (due_at IS NOT NULL OR state <> 'running')
);

CREATE INDEX records_open ON semel.records (due_at) WHERE state IN ('running', 'unknown');
CREATE INDEX records_expiry ON semel.records (expires_at) WHERE expires_at IS NOT NULL;

-- An answer never expires after its record, so it needs no foreign key to be swept.
CREATE TABLE semel.answers (
    expires_at timestamptz NOT NULL,
    id         bytea       PRIMARY KEY,
    headers    bytea       NOT NULL,
    body       bytea       NOT NULL
);

CREATE INDEX answers_expiry ON semel.answers (expires_at);

CREATE TABLE semel.history (
    id     bytea       NOT NULL REFERENCES semel.records ON DELETE CASCADE,
    step   bigint      NOT NULL,
    at     timestamptz NOT NULL,
    kind   text        NOT NULL,
    state  text        NOT NULL,
    person text,
    detail text        NOT NULL,
    PRIMARY KEY (id, step)
);

-- One row. A release may use the schema if it knows at least the version `usable_from`.
CREATE TABLE semel.schema_version (
    version        integer NOT NULL,
    usable_from    integer NOT NULL,
    oldest_release text    NOT NULL,
    probes         bigint  NOT NULL DEFAULT 0
);

INSERT INTO semel.schema_version (version, usable_from, oldest_release) VALUES (1, 1, '0.1.0');

-- The functions whose names start with an underscore are Semel's own, and may change.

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

-- A plan is kept for the life of a connection. One made while the tables were empty would scan
-- them, so these functions rule that out.
CREATE FUNCTION semel._read(ids bytea[], max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT r, a.headers, octet_length(a.body), CASE WHEN octet_length(a.body) <= max_body THEN a.body END
    FROM semel.records r
    LEFT JOIN LATERAL (
        SELECT a.headers, a.body FROM semel.answers a
        WHERE r.state IN ('done', 'rejected') AND a.id = r.id AND a.expires_at > now()
        UNION ALL
        SELECT convert_to(E'content-type:application/json\n', 'UTF8'), convert_to(r.result::text, 'UTF8')
        WHERE r.result IS NOT NULL
        LIMIT 1
    ) a ON true
    WHERE r.id = ANY (ids);
END $$;

-- Makes each change whose record is still as it was read, and gives the positions of those, from 1.
-- It decides nothing. Callers sort the changes by id, so that no two batches deadlock.
CREATE FUNCTION semel._write(changes jsonb, all_headers bytea[], all_bodies bytea[])
RETURNS SETOF integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET lock_timeout = '5s' AS $$
DECLARE
    change jsonb;
    place  integer := 0;
    r      semel.records;
BEGIN
    PERFORM semel._require_durable();
    FOR change IN SELECT jsonb_array_elements(changes) LOOP
        place := place + 1;
        r := jsonb_populate_record(NULL::semel.records, change);
        IF r.state IS NULL THEN
            DELETE FROM semel.records WHERE id = r.id AND seq = r.seq AND revision = r.revision;
        ELSIF r.seq IS NULL THEN
            INSERT INTO semel.records (
                id, scope, caller, key, state, fingerprint, owner, route, method, path, fields, token,
                attempts, deadline, settles_at, status, started_at, changed_at, due_at, expires_at, steps,
                is_repeat)
            VALUES (
                r.id, r.scope, r.caller, r.key, r.state, r.fingerprint, r.owner, r.route, r.method,
                r.path, r.fields, r.token, r.attempts, r.deadline, r.settles_at, r.status,
                r.started_at, r.changed_at, r.due_at, r.expires_at, r.steps, r.is_repeat)
            ON CONFLICT (id) DO NOTHING;
        ELSE
            UPDATE semel.records
            SET revision = revision + 1, state = r.state, fingerprint = r.fingerprint, owner = r.owner,
                route = r.route, method = r.method, path = r.path, fields = r.fields, token = r.token,
                attempts = r.attempts, deadline = r.deadline, settles_at = r.settles_at,
                status = r.status, started_at = r.started_at, changed_at = r.changed_at,
                due_at = r.due_at, expires_at = r.expires_at, steps = r.steps, is_repeat = r.is_repeat
            WHERE id = r.id AND seq = r.seq AND revision = r.revision;
        END IF;
        CONTINUE WHEN NOT FOUND;

        IF change ? 'history' THEN
            INSERT INTO semel.history
            SELECT r.id, step, at, kind, state, person, detail
            FROM jsonb_populate_recordset(NULL::semel.history, change -> 'history');
        END IF;
        IF change ? 'answer_expires_at' AND all_bodies[place] IS NOT NULL THEN
            INSERT INTO semel.answers (id, expires_at, headers, body)
            VALUES (r.id, (change ->> 'answer_expires_at')::timestamptz, all_headers[place], all_bodies[place])
            ON CONFLICT (id) DO UPDATE
            SET expires_at = excluded.expires_at, headers = excluded.headers, body = excluded.body;
        ELSIF change ? 'answer_expires_at' THEN
            -- An earlier use of the key may have left its answer behind.
            DELETE FROM semel.answers WHERE id = r.id;
        END IF;
        RETURN NEXT place;
    END LOOP;
END $$;

-- Removes up to `batch` expired answers and as many expired keys, and gives the larger count. It
-- waits for no lock, so any number of nodes can sweep at once.
CREATE FUNCTION semel.sweep(batch integer DEFAULT 1000) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    answers integer;
    records integer;
BEGIN
    DELETE FROM semel.answers WHERE id = ANY (ARRAY (
        SELECT id FROM semel.answers WHERE expires_at <= now()
        ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS answers = ROW_COUNT;
    DELETE FROM semel.records WHERE id = ANY (ARRAY (
        SELECT id FROM semel.records WHERE expires_at <= now()
        ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS records = ROW_COUNT;
    RETURN greatest(answers, records);
END $$;
