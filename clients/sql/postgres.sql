DO $migration$
DECLARE
    remaining bigint;
    own_timeout text := current_setting('lock_timeout');
BEGIN
PERFORM pg_advisory_xact_lock(495622907244);
IF to_regclass('semel.schema_version') IS NULL THEN EXECUTE $step$
CREATE SCHEMA IF NOT EXISTS semel;

-- Ids are digests, so each use of an index on them takes a random page. This is the only such index, and
-- is written only when a record is made or removed. All else goes by the record's number.
CREATE TABLE semel.ids (
    record bigint GENERATED ALWAYS AS IDENTITY,
    id     bytea  PRIMARY KEY
);

CREATE TABLE semel.records (
    seq         bigint      PRIMARY KEY,
    made_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- A write is conditional on this, and gives it a value that no record with this id has had.
    revision    bigint      NOT NULL,
    started_at  timestamptz NOT NULL,
    due_at      timestamptz,
    expires_at  timestamptz,
    queued_at   timestamptz,
    id          bytea       NOT NULL,
    -- This is empty for a record that is no message.
    destination text        COLLATE "C" NOT NULL,
    state       text        COLLATE "C" NOT NULL,
    scope       text        NOT NULL,
    caller      text        NOT NULL,
    key         text        NOT NULL,
    fingerprint bytea,
    route       text        NOT NULL,
    fields      jsonb,
    -- No query reads this JSON. It is NULL for a staged message, as `semel.send` writes it.
    value       text,
    -- This is NULL until a message has been given an ordering group, and is empty if it was found to have none.
    group_name  text        COLLATE "C"
);

CREATE INDEX records_lasting ON semel.records (destination, state, due_at) INCLUDE (queued_at) WHERE expires_at IS NULL;
CREATE INDEX records_expiry ON semel.records (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX records_order ON semel.records (made_at);
CREATE INDEX records_caller ON semel.records (caller, made_at) WHERE caller <> '';
CREATE INDEX records_unread ON semel.records (destination, seq) WHERE state = 'queued' AND group_name IS NULL;
CREATE INDEX records_group ON semel.records (destination, group_name, (state = 'waiting'), seq)
WHERE group_name > '' AND state IN ('waiting', 'queued', 'running', 'accepted', 'unknown', 'failed');

-- These groups may have a message to release. A group can be listed many times, so that no two writers wait for
-- each other.
CREATE TABLE semel.changed_groups (
    destination text COLLATE "C" NOT NULL,
    group_name  text COLLATE "C" NOT NULL
);

ALTER TABLE semel.changed_groups REPLICA IDENTITY FULL;
CREATE INDEX changed_groups_order ON semel.changed_groups (destination, group_name);

-- These three and `ids` have no foreign key, which would cost a query for each row. `_remove` stands in for it.

-- A row with no body only says when the record's payload expires.
CREATE TABLE semel.answers (
    record     bigint      PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    headers    bytea,
    body       bytea
);

CREATE INDEX answers_expiry ON semel.answers (expires_at);

CREATE TABLE semel.payloads (
    record  bigint PRIMARY KEY,
    headers bytea  NOT NULL,
    body    bytea  NOT NULL
);

CREATE TABLE semel.history (
    record bigint      NOT NULL,
    step   bigint      NOT NULL,
    at     timestamptz NOT NULL,
    kind   text        NOT NULL,
    state  text        NOT NULL,
    person text,
    detail text        NOT NULL,
    PRIMARY KEY (record, step)
);

CREATE TABLE semel.cases (
    seq         bigint      GENERATED ALWAYS AS IDENTITY,
    opened_at   timestamptz NOT NULL,
    closed_at   timestamptz,
    expires_at  timestamptz,
    id          bytea       PRIMARY KEY,
    cause       text        NOT NULL,
    -- This is a record's id, or NULL for a case about a whole destination.
    record      bytea,
    destination text        COLLATE "C" NOT NULL,
    report_to   text,
    opened_by   text,
    summary     text        NOT NULL,
    closed_by   text,
    resolution  text
);

CREATE INDEX cases_open ON semel.cases (cause, seq) WHERE closed_at IS NULL;
CREATE INDEX cases_open_order ON semel.cases (seq) WHERE closed_at IS NULL;
CREATE INDEX cases_order ON semel.cases (seq);
CREATE INDEX cases_cause ON semel.cases (cause, seq);
CREATE INDEX cases_record ON semel.cases (record);
CREATE INDEX cases_expiry ON semel.cases (expires_at) WHERE expires_at IS NOT NULL;

-- This holds the state that belongs to no record, such as settings, holds and held reports.
CREATE TABLE semel.kv (
    key   text COLLATE "C" PRIMARY KEY,
    value text NOT NULL
);

-- An app claims these keys in its own transactions. They commit with the effect or not at all, so they
-- are never running or unknown, and need little of what a record has. PostgreSQL sets up a table's
-- checks and partial indexes anew for each statement, which is why this one has so few.
CREATE TABLE semel.claims (
    claimed_at  timestamptz NOT NULL,
    expires_at  timestamptz,
    -- This says whether the commit checks that the claim was finished. Rust's `once` cannot commit without that.
    is_checked  boolean     NOT NULL DEFAULT true,
    id          bytea       PRIMARY KEY,
    name        text        COLLATE "C" NOT NULL,
    caller      text        COLLATE "C" NOT NULL,
    key         text        NOT NULL,
    fingerprint bytea,
    fields      jsonb,
    -- This is NULL only inside the transaction that claimed the key.
    result      jsonb
);

CREATE INDEX claims_expiry ON semel.claims (expires_at);
CREATE INDEX claims_order ON semel.claims (claimed_at);
CREATE INDEX claims_caller ON semel.claims (caller, claimed_at);

-- These claims have recorded fields, and [[similar]] has yet to compare them.
CREATE TABLE semel.unseen (
    at timestamptz NOT NULL,
    id bytea       NOT NULL
);

ALTER TABLE semel.unseen REPLICA IDENTITY FULL;
CREATE INDEX unseen_order ON semel.unseen (at);
CREATE INDEX unseen_id ON semel.unseen (id);

CREATE TABLE semel.bindings (
    name     text        COLLATE "C" NOT NULL,
    value    text        COLLATE "C" NOT NULL,
    owner    text        NOT NULL,
    bound_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (name, value)
);

-- A term is the start of a recorded value, in its plainest spelling. Each row also has its record's or claim's place in a list.
CREATE TABLE semel.terms (
    made_at  timestamptz NOT NULL,
    is_claim boolean     NOT NULL,
    term     text        COLLATE "C" NOT NULL,
    id       bytea       NOT NULL,
    -- This names the field that has the term, or is NULL if several do.
    field    text,
    PRIMARY KEY (term, is_claim, made_at, id) INCLUDE (field)
);

CREATE TABLE semel.notes (
    seq     bigint      GENERATED ALWAYS AS IDENTITY,
    at      timestamptz NOT NULL,
    case_id bytea       NOT NULL REFERENCES semel.cases ON DELETE CASCADE,
    id      bytea       NOT NULL,
    person  text        NOT NULL,
    party   text        NOT NULL,
    text    text        NOT NULL,
    PRIMARY KEY (case_id, id)
);

-- This table has one row. A release may use the schema if it knows at least the version `usable_from`.
CREATE TABLE semel.schema_version (
    version        integer NOT NULL,
    usable_from    integer NOT NULL,
    oldest_release text    NOT NULL
);

-- In a database that publishes all its tables, one with no primary key can change only with this.
ALTER TABLE semel.schema_version REPLICA IDENTITY FULL;
INSERT INTO semel.schema_version (version, usable_from, oldest_release) VALUES (2, 2, '0.2.0');

-- This gives a value because some drivers, such as Prisma's, cannot read `void`. No upgrade replaces the function, since
-- a new type of result would fail the statements that apps have prepared.
CREATE FUNCTION semel.finish(name text, caller text, key text, result jsonb DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    record_id bytea := semel._id('once:' || name, caller, key);
BEGIN
    -- No other transaction can see an unfinished claim, so only its own can finish it.
    UPDATE semel.claims r SET result = coalesce(finish.result, 'null') WHERE r.id = record_id AND r.result IS NULL;
    IF NOT FOUND THEN
        RAISE 'this transaction has no unfinished claim on the key' USING ERRCODE = 'SE004',
            HINT = 'Call semel.finish once, and only when semel.claim gave first = true.';
    END IF;
    RETURN true;
END $$;

-- Gives what an app's own transaction needs of the ledger's time, from the mark that nodes keep in `semel.kv`. An app
-- has no monotonic clock, so where it is in doubt it stamps late and frees nothing.
--
-- `stamp` is the ledger's time for `moment`, and an expiry counts from `stamp - lag`. What is due at once is due no
-- later than `latest`. What expires by `expired_by` has expired. No stamp is long before the mark, since `moment`
-- may be the start of a transaction, and the clock may have been put right since then.
--
-- Pass `clock_timestamp()` through a variable. With a volatile argument, this is planned again on each call.
CREATE OR REPLACE FUNCTION semel._clock(moment timestamptz)
RETURNS TABLE (stamp timestamptz, lag interval, latest timestamptz, expired_by timestamptz) LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN clock_timestamp() + shift < at - interval '1 second' THEN greatest(moment, at + interval '15 seconds')
                ELSE greatest(moment + shift, at - interval '1 minute') END,
           lag, at + interval '15 seconds', least(moment + shift, CASE WHEN is_watched THEN at END) - lag
    FROM (SELECT to_timestamp(m.at / 1000), make_interval(secs => coalesce(m."offset", 0) / 1000),
                 make_interval(secs => coalesce(m.lag, 0) / 1000), m.is_watched
          FROM jsonb_to_record((SELECT value::jsonb FROM semel.kv WHERE key = 'clock'))
               m (at float8, "offset" float8, lag float8, is_watched boolean)) mark (at, shift, lag, is_watched)
$$;
-- Gives how much of a stretch of the ledger's time lies in silences: gaps of more than eight days between claims.
-- With no monotonic clock, a silence cannot be told from a step forward, so it counts towards no expiry.
CREATE OR REPLACE FUNCTION semel._silence(since timestamptz, until timestamptz) RETURNS interval
LANGUAGE plpgsql STABLE STRICT SET enable_seqscan = off AS $$
DECLARE
    longest constant interval := interval '1 hour' * 8 * 24;
    seconds float8 := 0;
    next    timestamptz;
BEGIN
    WHILE until > since + longest LOOP
        SELECT max(claimed_at) INTO next FROM semel.claims WHERE claimed_at > since AND claimed_at <= since + longest;
        IF next IS NULL THEN
            SELECT least(min(claimed_at), until) INTO next FROM semel.claims WHERE claimed_at > since;
            seconds := seconds + extract(epoch FROM next - since);
        END IF;
        since := next;
    END LOOP;
    RETURN make_interval(secs => seconds);
END $$;

-- Says whether what was made at `made_at` has expired, where no node need be there to see the clock jump. Silences
-- before the mark are in the lag already.
CREATE OR REPLACE FUNCTION semel._has_expired(made_at timestamptz, expires_at timestamptz) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN expires_at <= expired_by THEN
        expires_at + semel._silence(greatest(made_at, latest - interval '15 seconds'), expired_by + lag) <= expired_by
    ELSE false END
    FROM semel._clock(now())
$$;

-- Moves the mark of a ledger that has no node up to the present. Silences go into the lag, and so does all the time
-- since the last node's mark.
CREATE OR REPLACE FUNCTION semel._keep_time() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    clock    record;
    mark     jsonb;
    present  bigint;
    unproven bigint;
BEGIN
    INSERT INTO semel.kv (key, value)
    SELECT 'clock', jsonb_build_object('offset', 0, 'lag', 0, 'is_watched', false,
        'at', (extract(epoch FROM least((SELECT min(claimed_at) FROM semel.claims), now())) * 1000)::bigint)
    WHERE NOT EXISTS (SELECT FROM semel.kv WHERE key = 'clock') ON CONFLICT DO NOTHING;

    SELECT * INTO clock FROM semel._clock(now());
    IF clock.stamp > clock.latest THEN
        SELECT value INTO mark FROM semel.kv WHERE key = 'clock' FOR UPDATE SKIP LOCKED;
    END IF;
    present := extract(epoch FROM now()) * 1000 + (mark ->> 'offset')::bigint;
    IF (present > (mark ->> 'at')::bigint + 15000) IS NOT TRUE THEN
        RETURN;
    END IF;
    unproven := extract(epoch FROM semel._silence(
        to_timestamp((mark ->> 'at')::float8 / 1000), to_timestamp(present::float8 / 1000))) * 1000;

    -- A step may soon be undone, so the mark passes a silence only 15 minutes after a sweep has first seen it.
    IF unproven = 0 OR present >= (mark ->> 'doubted_at')::bigint + 900000 THEN
        IF (mark ->> 'is_watched')::boolean THEN
            unproven := present - (mark ->> 'at')::bigint;
        END IF;
        mark := mark - 'doubted_at' || jsonb_build_object('at', present, 'unmeasured_until', present,
            'lag', (mark ->> 'lag')::bigint + unproven, 'is_watched', false, 'uptime', NULL);
    ELSIF (present >= (mark ->> 'doubted_at')::bigint) IS NOT TRUE THEN
        RAISE WARNING 'the clock has jumped, or the ledger was not used for % days; that time counts towards no expiry',
            unproven / 86400000;
        mark := mark || jsonb_build_object('doubted_at', present);
    END IF;
    UPDATE semel.kv SET value = mark WHERE key = 'clock';
END $$;

-- The functions whose names start with an underscore are Semel's own, and may change. A plan is kept
-- for the life of a connection, and one made while the tables were empty would scan them. So these
-- functions rule that out, and join no table to a list.

CREATE OR REPLACE FUNCTION semel._load(ids bytea[], max_body integer, proven timestamptz)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT r, a.headers, octet_length(a.body), CASE WHEN octet_length(a.body) <= max_body THEN a.body END
    FROM semel.records r
    LEFT JOIN LATERAL (
        SELECT a.headers, a.body FROM semel.answers a
        WHERE a.record = r.seq AND a.expires_at > proven LIMIT 1
    ) a ON true
    WHERE r.seq = ANY (ARRAY (SELECT i.record FROM semel.ids i WHERE i.id = ANY (ids)));
END $$;

CREATE OR REPLACE FUNCTION semel._find_due(
    destinations text[], states text[], only_scope text, since timestamptz, newest_first boolean, skip bytea[],
    most integer, max_body integer, until timestamptz)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT due.r, p.headers, octet_length(p.body), CASE WHEN octet_length(p.body) <= max_body THEN p.body END
    FROM unnest(destinations) name CROSS JOIN unnest(states) wanted
    CROSS JOIN LATERAL (
        (SELECT r, r.seq FROM semel.records r
         WHERE NOT newest_first AND r.expires_at IS NULL AND r.destination = name AND r.state = wanted
           AND r.due_at BETWEEN coalesce(since, '-infinity') AND until
           AND r.id <> ALL (skip) AND (only_scope IS NULL OR r.scope = only_scope)
         ORDER BY r.due_at LIMIT most)
        UNION ALL
        (SELECT r, r.seq FROM semel.records r
         WHERE newest_first AND r.expires_at IS NULL AND r.destination = name AND r.state = wanted
           AND r.due_at BETWEEN coalesce(since, '-infinity') AND until
           AND r.id <> ALL (skip) AND (only_scope IS NULL OR r.scope = only_scope)
         ORDER BY r.due_at DESC LIMIT most)
    ) due
    LEFT JOIN LATERAL (SELECT p.headers, p.body FROM semel.payloads p WHERE p.record = due.seq LIMIT 1) p ON true;
END $$;

CREATE OR REPLACE FUNCTION semel._waiting_destinations() RETURNS SETOF text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    used text := '';
BEGIN
    LOOP
        SELECT r.destination INTO used FROM semel.records r
        WHERE r.expires_at IS NULL AND r.destination > used ORDER BY r.destination LIMIT 1;
        EXIT WHEN used IS NULL;
        IF EXISTS (SELECT FROM semel.records r WHERE r.expires_at IS NULL AND r.destination = used AND r.due_at IS NOT NULL) THEN
            RETURN NEXT used;
        END IF;
    END LOOP;
END $$;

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

-- Writes a case, a note, a staged message or an entry of the key-value table.
CREATE OR REPLACE FUNCTION semel._apply(e jsonb) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    own_id bytea := e ->> 'id';
    moment timestamptz := e ->> 'at';
BEGIN
    CASE e ->> 'do'
    WHEN 'open' THEN
        INSERT INTO semel.cases (id, cause, record, destination, report_to, opened_at, opened_by, summary)
        VALUES (own_id, e ->> 'cause', (e ->> 'record')::bytea, e ->> 'destination', e ->> 'report_to', moment,
                e ->> 'person', e ->> 'text')
        ON CONFLICT DO NOTHING;
    WHEN 'close' THEN
        UPDATE semel.cases
        SET closed_at = moment, closed_by = e ->> 'person', resolution = e ->> 'text', expires_at = (e ->> 'expires_at')::timestamptz
        WHERE id = own_id AND closed_at IS NULL;
    WHEN 'note' THEN
        INSERT INTO semel.notes (case_id, id, at, person, party, text)
        SELECT id, own_id, moment, e ->> 'person', e ->> 'party', e ->> 'text' FROM semel.cases WHERE id = (e ->> 'case')::bytea
        ON CONFLICT DO NOTHING;
    WHEN 'stage' THEN
        PERFORM semel._enqueue(e ->> 'destination', e ->> 'caller', e ->> 'key', NULL, e ->> 'text', moment);
    WHEN 'seen' THEN
        DELETE FROM semel.unseen WHERE ctid = ANY (ARRAY (SELECT ctid FROM semel.unseen WHERE id = own_id FOR UPDATE SKIP LOCKED));
    WHEN 'put' THEN
        INSERT INTO semel.kv (key, value) VALUES (e ->> 'key', e ->> 'text') ON CONFLICT (key) DO UPDATE SET value = excluded.value;
    WHEN 'delete' THEN
        DELETE FROM semel.kv WHERE key = e ->> 'key';
    END CASE;
END $$;

-- Applies the effects if each key of `expected`, a sorted list of pairs, has its value. NULL stands for no entry.
CREATE OR REPLACE FUNCTION semel._transact(expected jsonb, effects jsonb) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET lock_timeout = '5s' AS $$
DECLARE
    pair jsonb;
BEGIN
    PERFORM semel._require_durable();
    FOR pair IN SELECT jsonb_array_elements(expected) LOOP
        -- An entry that is absent has no row to lock. The first number spells "seme".
        IF pair ->> 1 IS NULL THEN
            PERFORM pg_advisory_xact_lock(1936026981, hashtext(pair ->> 0));
        END IF;
        IF (SELECT value FROM semel.kv WHERE key = pair ->> 0 FOR UPDATE) IS DISTINCT FROM pair ->> 1 THEN
            RETURN false;
        END IF;
    END LOOP;
    PERFORM semel._apply(e) FROM jsonb_array_elements(effects) e;
    RETURN true;
END $$;

-- Removes up to `batch` of each kind of thing that has expired, and gives the largest count. It waits
-- for no lock, and gives 0 while another is sweeping. `moment` is the ledger's time.
CREATE OR REPLACE FUNCTION semel._sweep(batch integer, moment timestamptz, lag interval) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    proven timestamptz := moment - lag;
    seqs   bigint[];
    ids    bytea[];
    most   integer;
BEGIN
    IF NOT pg_try_advisory_xact_lock(495622907245) THEN
        RETURN 0;
    END IF;
    seqs := ARRAY (
        SELECT record FROM semel.answers WHERE expires_at <= proven ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    DELETE FROM semel.answers WHERE record = ANY (seqs);
    DELETE FROM semel.payloads WHERE record = ANY (seqs);
    most := cardinality(seqs);

    seqs := ARRAY (
        SELECT seq FROM semel.records WHERE expires_at <= proven ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    most := greatest(most, semel._remove(seqs));

    ids := ARRAY (
        SELECT id FROM semel.claims WHERE expires_at <= proven ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    -- A lookup must be able to tell a claim that was swept from one that was never made. Times are in milliseconds.
    WITH swept AS (DELETE FROM semel.claims WHERE id = ANY (ids) RETURNING name, caller, claimed_at)
    INSERT INTO semel.kv AS s (key, value)
    SELECT 'swept/once:' || swept.name, ceil(extract(epoch FROM max(claimed_at)) * 1000)::bigint
    FROM swept WHERE caller = '' GROUP BY swept.name
    ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE s.value::bigint < excluded.value::bigint;
    most := greatest(most, cardinality(ids));

    ids := ARRAY (
        SELECT id FROM semel.unseen WHERE at <= moment - interval '1 day' ORDER BY at LIMIT batch FOR UPDATE SKIP LOCKED);
    DELETE FROM semel.unseen WHERE id = ANY (ids);
    most := greatest(most, cardinality(ids));

    ids := ARRAY (SELECT id FROM semel.cases WHERE expires_at <= proven ORDER BY expires_at LIMIT batch);
    DELETE FROM semel.cases WHERE id = ANY (ids);
    RETURN greatest(most, cardinality(ids));
END $$;

-- This is the sweep of a ledger that has no node.
CREATE OR REPLACE FUNCTION semel.sweep(batch integer DEFAULT 1000) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    PERFORM semel._keep_time();
    RETURN (SELECT semel._sweep(batch, least(expired_by + lag, latest), lag) FROM semel._clock(now()));
END $$;

-- Gives the sizes of the settled records' responses with their payloads, from the one that expires last.
CREATE OR REPLACE FUNCTION semel._measure_bodies(before timestamptz, most integer)
RETURNS TABLE (bytes bigint, expires_at timestamptz)
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
    SELECT coalesce(octet_length(a.headers) + octet_length(a.body), 0)::bigint
           + coalesce((SELECT octet_length(p.body) FROM semel.payloads p WHERE p.record = a.record), 0), a.expires_at
    FROM semel.answers a
    WHERE a.expires_at < before AND (SELECT r.expires_at FROM semel.records r WHERE r.seq = a.record) IS NOT NULL
    ORDER BY a.expires_at DESC LIMIT most
$$;

-- Removes up to `batch` of those that expire by `until`, and gives how many.
CREATE OR REPLACE FUNCTION semel._drop_bodies(until timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    seqs bigint[] := ARRAY (
        SELECT a.record FROM semel.answers a
        WHERE a.expires_at <= until AND (SELECT r.expires_at FROM semel.records r WHERE r.seq = a.record) IS NOT NULL
        ORDER BY a.expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM semel.answers WHERE record = ANY (seqs);
    DELETE FROM semel.payloads WHERE record = ANY (seqs);
    RETURN cardinality(seqs);
END $$;

-- Takes out of a text its width and other compatibility forms, its case, its spaces, and a leading `#`.
CREATE OR REPLACE FUNCTION semel._fold(value text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    plain text := lower(normalize(value, NFKC) COLLATE "C");
BEGIN
    IF to_regcollation('pg_catalog."und-x-icu"') IS NULL THEN
        plain := lower(plain COLLATE "default");
    ELSE
        plain := lower(plain COLLATE pg_catalog."und-x-icu");
    END IF;
    RETURN ltrim(translate(plain, E'\u03C2 \t\n\u000B\f\r\u0085\u1680\u2028\u2029\u0307\u200B\u200E\u200F\uFEFF', E'\u03C3'), '#');
END $$;

-- Most values are plain ASCII, and need no call.
CREATE OR REPLACE FUNCTION semel._term(value text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN value COLLATE "C" ~ '[^!"$-~]' THEN semel._fold(left(value, 128)) COLLATE "C"
                ELSE lower(left(value, 128) COLLATE "C") END
$$;

CREATE OR REPLACE FUNCTION semel._index(is_claim boolean, made_at timestamptz, id bytea, before jsonb, after jsonb) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    old_terms text[] := ARRAY (SELECT semel._term(value) FROM jsonb_each_text(before));
    new_terms text[] := ARRAY (SELECT semel._term(value) FROM jsonb_each_text(after));
    gone      text;
BEGIN
    FOREACH gone IN ARRAY old_terms LOOP
        CONTINUE WHEN gone = ANY (new_terms);
        DELETE FROM semel.terms t WHERE t.term = gone AND t.is_claim = is_claim AND t.made_at = made_at AND t.id = id;
    END LOOP;
    INSERT INTO semel.terms AS t
    SELECT made_at, is_claim, semel._term(f.value), id, CASE WHEN count(*) = 1 THEN min(f.key) END
    FROM jsonb_each_text(after) f GROUP BY 3
    ON CONFLICT ON CONSTRAINT terms_pkey DO UPDATE SET field = excluded.field WHERE t.field IS DISTINCT FROM excluded.field;
END $$;

CREATE OR REPLACE FUNCTION semel._index_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'claims' THEN
        PERFORM semel._index(true, OLD.claimed_at, OLD.id, OLD.fields, NEW.fields);
    ELSE
        PERFORM semel._index(false, coalesce(NEW.made_at, OLD.made_at), coalesce(NEW.id, OLD.id), OLD.fields, NEW.fields);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION semel._item(item text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT int8send(octet_length(item)::bigint) || convert_to(item, 'UTF8')
$$;

CREATE OR REPLACE FUNCTION semel._id(scope text, caller text, key text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT substr(sha256(semel._item('semel key') || semel._item(key)), 1, 4)
        || substr(sha256(semel._item('semel id') || semel._item(scope) || semel._item(caller) || semel._item(key)), 1, 12)
$$;

CREATE OR REPLACE FUNCTION semel._is_name(name text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT name ~ '^[A-Za-z0-9_.-]+$' AND length(name) <= 64
$$;

CREATE OR REPLACE FUNCTION semel._is_key(key text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT key ~ '^[ -~]+$' AND length(key) <= 255
$$;

-- jsonb has already settled spacing, member order and escapes. This makes 500.00 equal to 500.
CREATE OR REPLACE FUNCTION semel._without_trailing_zeros(value jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    IF value::text !~ '[.][0-9]*0([],}]|$)' THEN
        RETURN value;
    END IF;
    RETURN CASE jsonb_typeof(value)
        WHEN 'number' THEN to_jsonb(trim_scale(value::text::numeric))
        WHEN 'array' THEN (
            SELECT jsonb_agg(semel._without_trailing_zeros(item) ORDER BY place)
            FROM jsonb_array_elements(value) WITH ORDINALITY items (item, place))
        WHEN 'object' THEN (
            SELECT jsonb_object_agg(name, semel._without_trailing_zeros(member))
            FROM jsonb_each(value) members (name, member))
        ELSE value
    END;
END $$;

CREATE OR REPLACE FUNCTION semel._digest(value jsonb) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT decode('01', 'hex') || sha256(convert_to(value::text, 'UTF8'))
$$;

CREATE OR REPLACE FUNCTION semel._fingerprint(value jsonb) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT semel._digest(semel._without_trailing_zeros(value))
$$;

CREATE OR REPLACE FUNCTION semel.claim(
    name text, caller text, key text,
    request jsonb DEFAULT NULL, fields jsonb DEFAULT '{}', keep interval DEFAULT '35 days',
    OUT first boolean, OUT result jsonb)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    record_id bytea;
    print     bytea;
    earlier   record;
    made_at   timestamptz;
BEGIN
    -- NULL fails each of these, so a missing login can never become the empty caller.
    IF semel._is_name(name) IS NOT TRUE THEN
        RAISE 'a name is 1 to 64 letters, digits, _, . or -' USING ERRCODE = 'SE001';
    ELSIF (caller !~ E'[\\u0001-\\u001f\\u007f-\\u009f]' AND octet_length(caller) <= 255) IS NOT TRUE THEN
        RAISE 'a caller is up to 255 bytes without control characters; use '''' for none, not NULL'
            USING ERRCODE = 'SE001';
    ELSIF semel._is_key(key) IS NOT TRUE THEN
        RAISE 'a key is 1 to 255 printable ASCII characters' USING ERRCODE = 'SE001';
    ELSIF keep <= interval '0' THEN
        RAISE 'keep must be above zero, or NULL for ever' USING ERRCODE = 'SE001';
    ELSIF fields <> '{}' THEN
        IF jsonb_typeof(fields) <> 'object' THEN
            RAISE 'fields must be a JSON object' USING ERRCODE = 'SE001';
        END IF;
        fields := (SELECT jsonb_object_agg(f.key, f.value) FROM jsonb_each_text(fields) f WHERE f.value IS NOT NULL);
    END IF;

    record_id := semel._id('once:' || name, caller, key);
    IF request IS NOT NULL THEN
        print := semel._fingerprint(request);
    END IF;

    LOOP
        -- This waits for a transaction that holds the key, and takes over if that one rolls back.
        INSERT INTO semel.claims (claimed_at, expires_at, id, name, caller, key, fingerprint, fields)
        SELECT c.stamp, c.stamp - c.lag + keep, record_id, claim.name, claim.caller, claim.key, print, claim.fields
        FROM semel._clock(now()) c
        ON CONFLICT (id) DO NOTHING RETURNING claimed_at INTO made_at;
        first := FOUND;
        IF first AND claim.fields <> '{}' THEN
            INSERT INTO semel.unseen VALUES (made_at, record_id);
            PERFORM semel._index(true, made_at, record_id, NULL, claim.fields);
        END IF;
        EXIT WHEN first;

        SELECT r.fingerprint, r.result, r.expires_at, r.claimed_at INTO earlier
        FROM semel.claims r WHERE r.id = record_id;
        -- The claim may have been swept since the insert.
        CONTINUE WHEN NOT FOUND;
        IF semel._has_expired(earlier.claimed_at, earlier.expires_at) THEN
            DELETE FROM semel.claims r WHERE r.id = record_id AND r.expires_at <= earlier.expires_at;
        ELSIF earlier.result IS NULL THEN
            RAISE 'this transaction has claimed the key already, and has not finished it' USING ERRCODE = 'SE004';
        ELSIF earlier.fingerprint <> print THEN
            RAISE 'this key was used for a different request' USING ERRCODE = 'SE002',
                HINT = 'A retry must repeat the request exactly; a new request needs a new key.';
        ELSE
            result := earlier.result;
            EXIT;
        END IF;
    END LOOP;
END $$;

-- A user's id is often an integer, which PostgreSQL would not turn into text by itself.
CREATE OR REPLACE FUNCTION semel.claim(
    name text, caller bigint, key text,
    request jsonb DEFAULT NULL, fields jsonb DEFAULT '{}', keep interval DEFAULT '35 days',
    OUT first boolean, OUT result jsonb)
LANGUAGE sql AS $$
    SELECT * FROM semel.claim(name, caller::text, key, request, fields, keep)
$$;

CREATE OR REPLACE FUNCTION semel.finish(name text, caller bigint, key text, result jsonb DEFAULT NULL) RETURNS boolean
LANGUAGE sql AS $$
    SELECT semel.finish(name, caller::text, key, result) IS NOT NULL
$$;

-- Libraries pass a length of time as seconds. PostgreSQL would turn too many into a negative interval, so this stops at
-- some 6,000 years.
CREATE OR REPLACE FUNCTION semel._seconds(seconds float8) RETURNS interval LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN seconds IS NOT NULL THEN make_interval(secs => greatest(least(seconds, 2e11), -2e11)) END
$$;

CREATE OR REPLACE FUNCTION semel._require_finished() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM semel.claims r WHERE r.id = NEW.id AND r.result IS NULL) THEN
        RAISE 'semel.claim was not followed by semel.finish in the same transaction' USING ERRCODE = 'SE003',
            HINT = 'Under autocommit each statement is its own transaction; put claim, the work and finish in one.';
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION semel.bind(name text, value text, owner text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    holder text;
BEGIN
    IF (least(length(name), length(value), length(owner)) > 0 AND length(name || value || owner) IS NOT NULL
        AND greatest(octet_length(name), octet_length(value), octet_length(owner)) <= 255) IS NOT TRUE THEN
        RAISE 'a binding''s name, value and owner are each 1 to 255 bytes' USING ERRCODE = 'SE001';
    END IF;
    -- The loop is for an unbind that comes between the two statements.
    WHILE holder IS NULL LOOP
        INSERT INTO semel.bindings (name, value, owner) VALUES (bind.name, bind.value, bind.owner)
        ON CONFLICT ON CONSTRAINT bindings_pkey DO NOTHING;
        SELECT b.owner INTO holder FROM semel.bindings b WHERE b.name = bind.name AND b.value = bind.value;
    END LOOP;
    RETURN holder;
END $$;

-- An order's id is often an integer, which PostgreSQL would not turn into text by itself.
CREATE OR REPLACE FUNCTION semel.bind(name text, value text, owner bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT semel.bind(name, value, owner::text)::bigint
$$;

CREATE OR REPLACE FUNCTION semel.unbind(name text, value text, owner text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM semel.bindings b WHERE b.name = unbind.name AND b.value = unbind.value AND b.owner = unbind.owner;
    RETURN FOUND;
END $$;

CREATE OR REPLACE FUNCTION semel.unbind(name text, value text, owner bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT semel.unbind(name, value, owner::text)
$$;

-- Frees a finished claim, and says whether there was one. A transaction that claims the key meanwhile waits for
-- this one, as it would for a claim.
CREATE OR REPLACE FUNCTION semel.forget(name text, caller text, key text) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    record_id bytea;
    gone      record;
BEGIN
    IF (semel._is_name(name) AND caller IS NOT NULL AND semel._is_key(key)) IS NOT TRUE THEN
        RAISE 'give the name, the caller and the key as semel.claim had them; use '''' for no caller, not NULL'
            USING ERRCODE = 'SE001';
    END IF;
    record_id := semel._id('once:' || name, caller, key);
    DELETE FROM semel.claims r WHERE r.id = record_id RETURNING r.result, r.claimed_at, r.expires_at INTO gone;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF gone.result IS NULL THEN
        RAISE 'this transaction has claimed the key, and has not finished it' USING ERRCODE = 'SE004';
    END IF;
    DELETE FROM semel.unseen u WHERE u.id = record_id;
    RETURN NOT semel._has_expired(gone.claimed_at, gone.expires_at);
END $$;

CREATE OR REPLACE FUNCTION semel.forget(name text, caller bigint, key text) RETURNS boolean LANGUAGE sql AS $$
    SELECT semel.forget(name, caller::text, key)
$$;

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

-- Says whether a message may have been sent although the ledger has no sign of it, after a restore or a failover. The
-- number is the latest time that there is.
CREATE OR REPLACE FUNCTION semel._may_have_forgotten(id bytea) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM semel.kv WHERE key > 'restore/' AND key < 'restore/~' AND CASE
            WHEN key = 'restore/until' THEN value = '253402300799999'
            WHEN key LIKE 'restore/lost/%' THEN strpos(value, encode(id, 'hex')) > 0
            ELSE key IN ('restore/pending', 'restore/loss-pending') END)
$$;

-- Gives a message's state as it is stored, or NULL if the key is free.
CREATE OR REPLACE FUNCTION semel._state(message bytea) RETURNS text LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    SELECT state FROM semel.records
    WHERE seq = (SELECT record FROM semel.ids WHERE id = message) AND NOT semel._has_expired(made_at, expires_at)
$$;

-- Fails with a serialization error if the message exists and this transaction's snapshot is too old to show it.
CREATE OR REPLACE FUNCTION semel._require_visible(message bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        BEGIN
            INSERT INTO semel.ids (id) VALUES (message) ON CONFLICT DO NOTHING;
            -- This undoes the insert, and so keeps no later hand-over waiting.
            RAISE no_data_found;
        EXCEPTION WHEN no_data_found THEN
        END;
    END IF;
END $$;

-- The message becomes void and due. A relay then closes its case and starts its retention.
CREATE OR REPLACE FUNCTION semel.cancel(destination text, key text) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    message      bytea := semel._id('destination:' || destination, '', key);
    is_forgotten boolean := semel._may_have_forgotten(message);
    own_group    text;
BEGIN
    PERFORM semel._require_message_name(destination, key);
    PERFORM semel._require_visible(message);
    -- A relay's claim is conditional on the revision, so only one of the two is ever written.
    UPDATE semel.records r
    SET state = 'void', revision = txid_current(), due_at = (SELECT least(stamp, latest) FROM semel._clock(now()))
    WHERE r.seq = (SELECT record FROM semel.ids WHERE id = message) AND NOT is_forgotten
      AND r.state IN ('waiting', 'queued', 'failed')
      AND NOT EXISTS (SELECT FROM semel.history h WHERE h.record = r.seq AND h.state = 'rejected')
    RETURNING r.group_name INTO own_group;
    IF own_group > '' THEN
        INSERT INTO semel.changed_groups VALUES (destination, own_group);
    END IF;
    RETURN CASE coalesce(semel._state(message), CASE WHEN NOT is_forgotten THEN 'free' END)
        WHEN 'void' THEN 'cancelled' WHEN 'free' THEN 'missing' ELSE 'too_late' END;
END $$;

CREATE OR REPLACE FUNCTION semel.reschedule(destination text, key text, at timestamptz) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    message bytea := semel._id('destination:' || destination, '', key);
    moment  timestamptz := clock_timestamp();
    due     timestamptz;
BEGIN
    PERFORM semel._require_message_name(destination, key);
    PERFORM semel._require_visible(message);
    IF (at <= moment + interval '3650 days') IS NOT TRUE THEN
        RAISE 'a time is at most 3650 days ahead, and not NULL' USING ERRCODE = 'SE001';
    END IF;
    SELECT CASE WHEN reschedule.at > stamp THEN reschedule.at ELSE least(stamp, latest) END INTO due
    FROM semel._clock(moment);
    UPDATE semel.records r SET due_at = due, queued_at = due, revision = txid_current()
    WHERE r.seq = (SELECT record FROM semel.ids WHERE id = message) AND r.state IN ('waiting', 'queued');
    RETURN CASE WHEN FOUND THEN 'rescheduled' WHEN semel._state(message) IS NULL THEN 'missing' ELSE 'too_late' END;
END $$;

CREATE OR REPLACE FUNCTION semel._find_unread(destinations text[], most integer, max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT unread.r, p.headers, octet_length(p.body), CASE WHEN octet_length(p.body) <= max_body THEN p.body END
    FROM unnest(destinations) name
    CROSS JOIN LATERAL (
        -- The range keeps the destination in the order, which then only the index of unread messages can give.
        SELECT r, r.seq FROM semel.records r
        WHERE r.destination BETWEEN name AND name AND r.state = 'queued' AND r.group_name IS NULL
        ORDER BY r.destination, r.seq LIMIT most
    ) unread
    LEFT JOIN LATERAL (SELECT p.headers, p.body FROM semel.payloads p WHERE p.record = unread.seq LIMIT 1) p ON true;
END $$;

CREATE OR REPLACE FUNCTION semel._with_changed_groups(destinations text[]) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT name FROM unnest(destinations) name
    CROSS JOIN LATERAL (SELECT FROM semel.changed_groups WHERE destination = name LIMIT 1) changed;
END $$;

-- Releases the first waiting message of each changed group that has no released one under way, and gives how many
-- entries have left the list. Whatever changes a group lists it in the same commit, so no change is missed.
CREATE OR REPLACE FUNCTION semel._release_next(name text, stops_at_unread boolean, most integer, moment timestamptz)
RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET lock_timeout = '1s' AS $$
DECLARE
    groups       text[];
    firsts       bigint[];
    released     bigint[];
    first_unread bigint;
    taken        integer;
    kept         integer;
BEGIN
    PERFORM semel._require_durable();
    -- Unlike an advisory lock, this also stops a call whose snapshot is older than the last release.
    INSERT INTO semel.kv (key, value) VALUES ('release/' || name, '') ON CONFLICT (key) DO UPDATE SET value = '';

    WITH entries AS (
        DELETE FROM semel.changed_groups WHERE ctid = ANY (ARRAY (
            SELECT ctid FROM semel.changed_groups WHERE destination = name ORDER BY group_name LIMIT most))
        RETURNING group_name)
    SELECT count(*), array_agg(DISTINCT group_name) INTO taken, groups FROM entries;

    -- A released message sorts before all that wait. The unread messages are looked at in the same snapshot.
    SELECT array_agg(changed), array_agg(first.seq), CASE WHEN stops_at_unread THEN (
        SELECT r.seq FROM semel.records r
        WHERE r.destination BETWEEN name AND name AND r.state = 'queued' AND r.group_name IS NULL
        ORDER BY r.destination, r.seq LIMIT 1) END
    INTO groups, firsts, first_unread
    FROM unnest(groups) changed CROSS JOIN LATERAL (
        SELECT r.seq, r.state FROM semel.records r
        WHERE r.destination = name AND r.group_name = changed
          AND r.group_name > '' AND r.state IN ('waiting', 'queued', 'running', 'accepted', 'unknown', 'failed')
        ORDER BY r.state = 'waiting', r.seq LIMIT 1
    ) first WHERE first.state = 'waiting';

    -- An app that is cancelling or moving a message has its row locked.
    WITH changed AS (
        UPDATE semel.records r SET state = 'queued', due_at = greatest(r.due_at, moment), revision = txid_current()
        WHERE r.seq = ANY (ARRAY (
            SELECT seq FROM semel.records
            WHERE seq = ANY (firsts) AND (state = 'waiting') IS TRUE AND (seq > first_unread) IS NOT TRUE
            FOR UPDATE SKIP LOCKED))
        RETURNING r.seq)
    SELECT coalesce(array_agg(seq), '{}') INTO released FROM changed;

    INSERT INTO semel.changed_groups
    SELECT name, changed FROM unnest(groups, firsts) f (changed, seq) WHERE seq <> ALL (released);
    GET DIAGNOSTICS kept = ROW_COUNT;
    RETURN taken - kept;
END $$;

-- Gives the canonical JSON of docs/reference/formats.md. Only `_was_posted_under_schema_1` needs it.
CREATE OR REPLACE FUNCTION semel._canonical(value jsonb) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    spelled text;
    digits  text;
    power   integer;
BEGIN
    CASE jsonb_typeof(value)
    WHEN 'object' THEN
        RETURN '{' || coalesce((
            SELECT string_agg(member, ',' ORDER BY member COLLATE "C")
            FROM jsonb_each(value) m, concat(semel._canonical(to_jsonb(m.key)), ':', semel._canonical(m.value)) member), '') || '}';
    WHEN 'array' THEN
        RETURN '[' || coalesce((
            SELECT string_agg(semel._canonical(item), ',' ORDER BY place)
            FROM jsonb_array_elements(value) WITH ORDINALITY items (item, place)), '') || ']';
    WHEN 'number' THEN
        digits := ltrim(translate(value::text, '-.', ''), '0');
        power := length(digits) - length(rtrim(digits, '0')) - length(split_part(value::text, '.', 2));
        RETURN CASE WHEN digits = '' THEN '0' ELSE
            concat(substring(value::text FROM '^-'), rtrim(digits, '0'), 'e' || nullif(power, 0)) END;
    ELSE
        -- Escaped backslashes are set aside first, so that none is taken for the start of another escape.
        spelled := replace(value::text, E'\\\\', chr(1));
        FOR code IN 8..13 LOOP
            spelled := replace(spelled, btrim(to_json(chr(code))::text, '"'), E'\\u000' || to_hex(code));
        END LOOP;
        RETURN replace(spelled, chr(1), E'\\\\');
    END CASE;
END $$;

-- Schema 1 gave a payload that came over HTTP the fingerprint of a request. This says whether a record is such a
-- message, with this payload.
CREATE OR REPLACE FUNCTION semel._was_posted_under_schema_1(seq bigint, fingerprint bytea, payload text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF seq > coalesce((SELECT value::bigint FROM semel.kv WHERE key = 'schema-1/last-record'), 0) THEN
        RETURN false;
    END IF;
    -- The 40 zero bytes are an empty method, host, path, query and list of headers.
    RETURN fingerprint = decode('01', 'hex') || sha256(
        semel._item('semel request') || decode(repeat('00', 40), 'hex') || semel._item('json')
        || semel._item(semel._canonical(payload::jsonb)));
END $$;

CREATE CONSTRAINT TRIGGER claims_are_finished AFTER INSERT ON semel.claims
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.is_checked) EXECUTE FUNCTION semel._require_finished();

-- `semel.claim` and `_write_claim` index a claim themselves, so that one with no fields pays nothing.
CREATE TRIGGER index_new AFTER INSERT ON semel.records FOR EACH ROW
WHEN (NEW.fields IS NOT NULL AND NEW.scope <> 'mark') EXECUTE FUNCTION semel._index_row();
CREATE TRIGGER index_changed AFTER UPDATE OF fields ON semel.records FOR EACH ROW
WHEN (NEW.fields IS DISTINCT FROM OLD.fields AND NEW.scope <> 'mark') EXECUTE FUNCTION semel._index_row();
CREATE TRIGGER index_removed AFTER DELETE ON semel.records FOR EACH ROW
WHEN (OLD.fields IS NOT NULL AND OLD.scope <> 'mark') EXECUTE FUNCTION semel._index_row();
CREATE TRIGGER index_removed AFTER DELETE ON semel.claims FOR EACH ROW
WHEN (OLD.fields <> '{}') EXECUTE FUNCTION semel._index_row();
$step$;
END IF;
IF NOT EXISTS (SELECT FROM semel.schema_version) THEN EXECUTE $step$

-- A clone of the schema has its tables and no rows, so its version has to be told from its layout. Only schema 1 has
-- the column `attempts`, and its upgrade begins by adding `value`.
INSERT INTO semel.schema_version (version, usable_from, oldest_release)
SELECT CASE WHEN has_attempts THEN 1 ELSE 2 END, CASE WHEN has_value THEN 2 ELSE 1 END,
       CASE WHEN has_value THEN '0.2.0' ELSE '0.1.0' END
FROM (SELECT bool_or(attname = 'attempts') AS has_attempts, bool_or(attname = 'value') AS has_value
      FROM pg_attribute WHERE attrelid = 'semel.records'::regclass) layout
WHERE NOT EXISTS (SELECT FROM semel.schema_version);
$step$;
END IF;
IF (SELECT version FROM semel.schema_version) = 1 THEN
IF (SELECT usable_from FROM semel.schema_version) <= 1 THEN EXECUTE $step$
-- Autovacuum gives way only to a lock that has waited for a second. This lock can wait so long, since no call of an
-- app conflicts with it.
SET LOCAL lock_timeout = '5s';
LOCK semel.ids, semel.records IN SHARE UPDATE EXCLUSIVE MODE;
SET LOCAL lock_timeout = '400ms';

-- `semel.send` takes its locks in this order.
LOCK semel.ids, semel.records;

-- Records are converted in place, so that grants and publications stay as they are. Each gets a `value` in batches,
-- and the columns that it replaces are dropped last.

ALTER TABLE semel.records
    ADD COLUMN value text,
    ADD COLUMN group_name text COLLATE "C",
    DROP CONSTRAINT only_settled_records_expire,
    DROP CONSTRAINT work_under_way_is_watched,
    ALTER deadline DROP NOT NULL, ALTER settles_at DROP NOT NULL, ALTER changed_at DROP NOT NULL,
    ALTER attempts DROP NOT NULL, ALTER steps DROP NOT NULL, ALTER is_repeat DROP NOT NULL, ALTER token DROP NOT NULL,
    ALTER method DROP NOT NULL, ALTER path DROP NOT NULL,
    -- A call of schema 1 may be waiting behind this transaction. It may still write what reads as a staged message.
    ADD CONSTRAINT needs_semel_0_2_0 CHECK (
        value IS NOT NULL OR token IS NULL OR state = 'queued' AND attempts = 0 AND steps = 0) NOT VALID;

CREATE INDEX records_unread ON semel.records (destination, seq) WHERE state = 'queued' AND group_name IS NULL;
CREATE INDEX records_group ON semel.records (destination, group_name, (state = 'waiting'), seq)
WHERE group_name > '' AND state IN ('waiting', 'queued', 'running', 'accepted', 'unknown', 'failed');

ALTER TABLE semel.settings RENAME TO kv;
ALTER TABLE semel.kv RENAME name TO key;
ALTER TABLE semel.kv RENAME CONSTRAINT settings_pkey TO kv_pkey;
ALTER TABLE semel.kv ALTER key TYPE text COLLATE "C";
UPDATE semel.kv SET key = 'setting/' || key;

CREATE FUNCTION semel._millis(moment timestamptz) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT round(extract(epoch FROM date_trunc('milliseconds', moment)) * 1000)::bigint
$$;

LOCK semel.cases, semel.destinations, semel.held, semel.topics, semel.tallies;
INSERT INTO semel.kv
SELECT 'destination/' || name || '/announced', semel._millis(named_at)::text FROM semel.destinations WHERE named_at IS NOT NULL;
INSERT INTO semel.kv
SELECT 'destination/' || name || '/hold', semel._millis(held_until)::text FROM semel.destinations WHERE held_until IS NOT NULL;
INSERT INTO semel.kv
SELECT 'destination/' || destination || '/' || cause, encode(id, 'hex') FROM semel.cases WHERE record IS NULL AND closed_at IS NULL;
INSERT INTO semel.kv SELECT 'held/' || topic || '/' || lpad(seq::text, 15, '0'), json FROM semel.held;
INSERT INTO semel.kv SELECT 'quiet/' || topic, semel._millis(quiet_until)::text FROM semel.topics;
INSERT INTO semel.kv SELECT 'tally/' || lpad(semel._millis(since)::text, 15, '0') || '/' || kind, count::text FROM semel.tallies;

-- Schema 1 kept no account of the claims that it swept, so their absence proves nothing about these attempts.
INSERT INTO semel.kv
SELECT 'swept/unrecorded', semel._millis(max(started_at))::text FROM semel.records
WHERE expires_at IS NULL AND destination = '' AND state IN ('running', 'unknown') AND scope = 'gateway' GROUP BY scope;

INSERT INTO semel.kv VALUES
    ('schema-1/converted', (SELECT coalesce(min(seq) - 1, 0)::text FROM semel.records)),
    ('schema-1/last-record', (SELECT coalesce(max(seq), 0)::text FROM semel.records));

DROP FUNCTION semel._write, semel._erase, semel._keep_until, semel._seqs, semel._notice, semel._is_stopped,
    semel._announce, semel._held, semel._release;
-- A statement that is waiting behind this transaction may yet call these, and would fail if they were gone.
ALTER FUNCTION semel.send RENAME TO _send_1;
ALTER FUNCTION semel._enqueue RENAME TO _enqueue_1;
DROP TABLE semel.destinations, semel.held, semel.tallies;
DROP INDEX semel.cases_of_destinations;

-- This table is made from an old one, so that it has the grants which apps and nodes need.
DELETE FROM semel.topics;
ALTER TABLE semel.topics RENAME TO changed_groups;
ALTER TABLE semel.changed_groups
    DROP topic, DROP quiet_until, ADD destination text COLLATE "C" NOT NULL, ADD group_name text COLLATE "C" NOT NULL;
ALTER TABLE semel.changed_groups REPLICA IDENTITY FULL;
CREATE INDEX changed_groups_order ON semel.changed_groups (destination, group_name);

-- A node of 0.1.0 that is still running calls these two, and gets their error.
CREATE OR REPLACE FUNCTION semel._read(ids bytea[], max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea) LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'this ledger has been migrated and needs Semel 0.2.0 or later; upgrade this program';
END $$;

CREATE OR REPLACE FUNCTION semel._due(name text, queued_from timestamptz, skip bytea[], most integer, max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM semel._read(NULL, NULL);
END $$;

ALTER TABLE semel.schema_version DROP COLUMN probes;
UPDATE semel.schema_version SET usable_from = 2, oldest_release = '0.2.0';

-- Gives what an app's own transaction needs of the ledger's time, from the mark that nodes keep in `semel.kv`. An app
-- has no monotonic clock, so where it is in doubt it stamps late and frees nothing.
--
-- `stamp` is the ledger's time for `moment`, and an expiry counts from `stamp - lag`. What is due at once is due no
-- later than `latest`. What expires by `expired_by` has expired. No stamp is long before the mark, since `moment`
-- may be the start of a transaction, and the clock may have been put right since then.
--
-- Pass `clock_timestamp()` through a variable. With a volatile argument, this is planned again on each call.
CREATE OR REPLACE FUNCTION semel._clock(moment timestamptz)
RETURNS TABLE (stamp timestamptz, lag interval, latest timestamptz, expired_by timestamptz) LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN clock_timestamp() + shift < at - interval '1 second' THEN greatest(moment, at + interval '15 seconds')
                ELSE greatest(moment + shift, at - interval '1 minute') END,
           lag, at + interval '15 seconds', least(moment + shift, CASE WHEN is_watched THEN at END) - lag
    FROM (SELECT to_timestamp(m.at / 1000), make_interval(secs => coalesce(m."offset", 0) / 1000),
                 make_interval(secs => coalesce(m.lag, 0) / 1000), m.is_watched
          FROM jsonb_to_record((SELECT value::jsonb FROM semel.kv WHERE key = 'clock'))
               m (at float8, "offset" float8, lag float8, is_watched boolean)) mark (at, shift, lag, is_watched)
$$;
-- Gives how much of a stretch of the ledger's time lies in silences: gaps of more than eight days between claims.
-- With no monotonic clock, a silence cannot be told from a step forward, so it counts towards no expiry.
CREATE OR REPLACE FUNCTION semel._silence(since timestamptz, until timestamptz) RETURNS interval
LANGUAGE plpgsql STABLE STRICT SET enable_seqscan = off AS $$
DECLARE
    longest constant interval := interval '1 hour' * 8 * 24;
    seconds float8 := 0;
    next    timestamptz;
BEGIN
    WHILE until > since + longest LOOP
        SELECT max(claimed_at) INTO next FROM semel.claims WHERE claimed_at > since AND claimed_at <= since + longest;
        IF next IS NULL THEN
            SELECT least(min(claimed_at), until) INTO next FROM semel.claims WHERE claimed_at > since;
            seconds := seconds + extract(epoch FROM next - since);
        END IF;
        since := next;
    END LOOP;
    RETURN make_interval(secs => seconds);
END $$;

-- Says whether what was made at `made_at` has expired, where no node need be there to see the clock jump. Silences
-- before the mark are in the lag already.
CREATE OR REPLACE FUNCTION semel._has_expired(made_at timestamptz, expires_at timestamptz) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN expires_at <= expired_by THEN
        expires_at + semel._silence(greatest(made_at, latest - interval '15 seconds'), expired_by + lag) <= expired_by
    ELSE false END
    FROM semel._clock(now())
$$;

-- Moves the mark of a ledger that has no node up to the present. Silences go into the lag, and so does all the time
-- since the last node's mark.
CREATE OR REPLACE FUNCTION semel._keep_time() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    clock    record;
    mark     jsonb;
    present  bigint;
    unproven bigint;
BEGIN
    INSERT INTO semel.kv (key, value)
    SELECT 'clock', jsonb_build_object('offset', 0, 'lag', 0, 'is_watched', false,
        'at', (extract(epoch FROM least((SELECT min(claimed_at) FROM semel.claims), now())) * 1000)::bigint)
    WHERE NOT EXISTS (SELECT FROM semel.kv WHERE key = 'clock') ON CONFLICT DO NOTHING;

    SELECT * INTO clock FROM semel._clock(now());
    IF clock.stamp > clock.latest THEN
        SELECT value INTO mark FROM semel.kv WHERE key = 'clock' FOR UPDATE SKIP LOCKED;
    END IF;
    present := extract(epoch FROM now()) * 1000 + (mark ->> 'offset')::bigint;
    IF (present > (mark ->> 'at')::bigint + 15000) IS NOT TRUE THEN
        RETURN;
    END IF;
    unproven := extract(epoch FROM semel._silence(
        to_timestamp((mark ->> 'at')::float8 / 1000), to_timestamp(present::float8 / 1000))) * 1000;

    -- A step may soon be undone, so the mark passes a silence only 15 minutes after a sweep has first seen it.
    IF unproven = 0 OR present >= (mark ->> 'doubted_at')::bigint + 900000 THEN
        IF (mark ->> 'is_watched')::boolean THEN
            unproven := present - (mark ->> 'at')::bigint;
        END IF;
        mark := mark - 'doubted_at' || jsonb_build_object('at', present, 'unmeasured_until', present,
            'lag', (mark ->> 'lag')::bigint + unproven, 'is_watched', false, 'uptime', NULL);
    ELSIF (present >= (mark ->> 'doubted_at')::bigint) IS NOT TRUE THEN
        RAISE WARNING 'the clock has jumped, or the ledger was not used for % days; that time counts towards no expiry',
            unproven / 86400000;
        mark := mark || jsonb_build_object('doubted_at', present);
    END IF;
    UPDATE semel.kv SET value = mark WHERE key = 'clock';
END $$;

-- The functions whose names start with an underscore are Semel's own, and may change. A plan is kept
-- for the life of a connection, and one made while the tables were empty would scan them. So these
-- functions rule that out, and join no table to a list.

CREATE OR REPLACE FUNCTION semel._load(ids bytea[], max_body integer, proven timestamptz)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT r, a.headers, octet_length(a.body), CASE WHEN octet_length(a.body) <= max_body THEN a.body END
    FROM semel.records r
    LEFT JOIN LATERAL (
        SELECT a.headers, a.body FROM semel.answers a
        WHERE a.record = r.seq AND a.expires_at > proven LIMIT 1
    ) a ON true
    WHERE r.seq = ANY (ARRAY (SELECT i.record FROM semel.ids i WHERE i.id = ANY (ids)));
END $$;

CREATE OR REPLACE FUNCTION semel._find_due(
    destinations text[], states text[], only_scope text, since timestamptz, newest_first boolean, skip bytea[],
    most integer, max_body integer, until timestamptz)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT due.r, p.headers, octet_length(p.body), CASE WHEN octet_length(p.body) <= max_body THEN p.body END
    FROM unnest(destinations) name CROSS JOIN unnest(states) wanted
    CROSS JOIN LATERAL (
        (SELECT r, r.seq FROM semel.records r
         WHERE NOT newest_first AND r.expires_at IS NULL AND r.destination = name AND r.state = wanted
           AND r.due_at BETWEEN coalesce(since, '-infinity') AND until
           AND r.id <> ALL (skip) AND (only_scope IS NULL OR r.scope = only_scope)
         ORDER BY r.due_at LIMIT most)
        UNION ALL
        (SELECT r, r.seq FROM semel.records r
         WHERE newest_first AND r.expires_at IS NULL AND r.destination = name AND r.state = wanted
           AND r.due_at BETWEEN coalesce(since, '-infinity') AND until
           AND r.id <> ALL (skip) AND (only_scope IS NULL OR r.scope = only_scope)
         ORDER BY r.due_at DESC LIMIT most)
    ) due
    LEFT JOIN LATERAL (SELECT p.headers, p.body FROM semel.payloads p WHERE p.record = due.seq LIMIT 1) p ON true;
END $$;

CREATE OR REPLACE FUNCTION semel._waiting_destinations() RETURNS SETOF text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    used text := '';
BEGIN
    LOOP
        SELECT r.destination INTO used FROM semel.records r
        WHERE r.expires_at IS NULL AND r.destination > used ORDER BY r.destination LIMIT 1;
        EXIT WHEN used IS NULL;
        IF EXISTS (SELECT FROM semel.records r WHERE r.expires_at IS NULL AND r.destination = used AND r.due_at IS NOT NULL) THEN
            RETURN NEXT used;
        END IF;
    END LOOP;
END $$;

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

-- Writes a case, a note, a staged message or an entry of the key-value table.
CREATE OR REPLACE FUNCTION semel._apply(e jsonb) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    own_id bytea := e ->> 'id';
    moment timestamptz := e ->> 'at';
BEGIN
    CASE e ->> 'do'
    WHEN 'open' THEN
        INSERT INTO semel.cases (id, cause, record, destination, report_to, opened_at, opened_by, summary)
        VALUES (own_id, e ->> 'cause', (e ->> 'record')::bytea, e ->> 'destination', e ->> 'report_to', moment,
                e ->> 'person', e ->> 'text')
        ON CONFLICT DO NOTHING;
    WHEN 'close' THEN
        UPDATE semel.cases
        SET closed_at = moment, closed_by = e ->> 'person', resolution = e ->> 'text', expires_at = (e ->> 'expires_at')::timestamptz
        WHERE id = own_id AND closed_at IS NULL;
    WHEN 'note' THEN
        INSERT INTO semel.notes (case_id, id, at, person, party, text)
        SELECT id, own_id, moment, e ->> 'person', e ->> 'party', e ->> 'text' FROM semel.cases WHERE id = (e ->> 'case')::bytea
        ON CONFLICT DO NOTHING;
    WHEN 'stage' THEN
        PERFORM semel._enqueue(e ->> 'destination', e ->> 'caller', e ->> 'key', NULL, e ->> 'text', moment);
    WHEN 'seen' THEN
        DELETE FROM semel.unseen WHERE ctid = ANY (ARRAY (SELECT ctid FROM semel.unseen WHERE id = own_id FOR UPDATE SKIP LOCKED));
    WHEN 'put' THEN
        INSERT INTO semel.kv (key, value) VALUES (e ->> 'key', e ->> 'text') ON CONFLICT (key) DO UPDATE SET value = excluded.value;
    WHEN 'delete' THEN
        DELETE FROM semel.kv WHERE key = e ->> 'key';
    END CASE;
END $$;

-- Applies the effects if each key of `expected`, a sorted list of pairs, has its value. NULL stands for no entry.
CREATE OR REPLACE FUNCTION semel._transact(expected jsonb, effects jsonb) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET lock_timeout = '5s' AS $$
DECLARE
    pair jsonb;
BEGIN
    PERFORM semel._require_durable();
    FOR pair IN SELECT jsonb_array_elements(expected) LOOP
        -- An entry that is absent has no row to lock. The first number spells "seme".
        IF pair ->> 1 IS NULL THEN
            PERFORM pg_advisory_xact_lock(1936026981, hashtext(pair ->> 0));
        END IF;
        IF (SELECT value FROM semel.kv WHERE key = pair ->> 0 FOR UPDATE) IS DISTINCT FROM pair ->> 1 THEN
            RETURN false;
        END IF;
    END LOOP;
    PERFORM semel._apply(e) FROM jsonb_array_elements(effects) e;
    RETURN true;
END $$;

-- Removes up to `batch` of each kind of thing that has expired, and gives the largest count. It waits
-- for no lock, and gives 0 while another is sweeping. `moment` is the ledger's time.
CREATE OR REPLACE FUNCTION semel._sweep(batch integer, moment timestamptz, lag interval) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    proven timestamptz := moment - lag;
    seqs   bigint[];
    ids    bytea[];
    most   integer;
BEGIN
    IF NOT pg_try_advisory_xact_lock(495622907245) THEN
        RETURN 0;
    END IF;
    seqs := ARRAY (
        SELECT record FROM semel.answers WHERE expires_at <= proven ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    DELETE FROM semel.answers WHERE record = ANY (seqs);
    DELETE FROM semel.payloads WHERE record = ANY (seqs);
    most := cardinality(seqs);

    seqs := ARRAY (
        SELECT seq FROM semel.records WHERE expires_at <= proven ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    most := greatest(most, semel._remove(seqs));

    ids := ARRAY (
        SELECT id FROM semel.claims WHERE expires_at <= proven ORDER BY expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
    -- A lookup must be able to tell a claim that was swept from one that was never made. Times are in milliseconds.
    WITH swept AS (DELETE FROM semel.claims WHERE id = ANY (ids) RETURNING name, caller, claimed_at)
    INSERT INTO semel.kv AS s (key, value)
    SELECT 'swept/once:' || swept.name, ceil(extract(epoch FROM max(claimed_at)) * 1000)::bigint
    FROM swept WHERE caller = '' GROUP BY swept.name
    ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE s.value::bigint < excluded.value::bigint;
    most := greatest(most, cardinality(ids));

    ids := ARRAY (
        SELECT id FROM semel.unseen WHERE at <= moment - interval '1 day' ORDER BY at LIMIT batch FOR UPDATE SKIP LOCKED);
    DELETE FROM semel.unseen WHERE id = ANY (ids);
    most := greatest(most, cardinality(ids));

    ids := ARRAY (SELECT id FROM semel.cases WHERE expires_at <= proven ORDER BY expires_at LIMIT batch);
    DELETE FROM semel.cases WHERE id = ANY (ids);
    RETURN greatest(most, cardinality(ids));
END $$;

-- This is the sweep of a ledger that has no node.
CREATE OR REPLACE FUNCTION semel.sweep(batch integer DEFAULT 1000) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    PERFORM semel._keep_time();
    RETURN (SELECT semel._sweep(batch, least(expired_by + lag, latest), lag) FROM semel._clock(now()));
END $$;

-- Gives the sizes of the settled records' responses with their payloads, from the one that expires last.
CREATE OR REPLACE FUNCTION semel._measure_bodies(before timestamptz, most integer)
RETURNS TABLE (bytes bigint, expires_at timestamptz)
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
    SELECT coalesce(octet_length(a.headers) + octet_length(a.body), 0)::bigint
           + coalesce((SELECT octet_length(p.body) FROM semel.payloads p WHERE p.record = a.record), 0), a.expires_at
    FROM semel.answers a
    WHERE a.expires_at < before AND (SELECT r.expires_at FROM semel.records r WHERE r.seq = a.record) IS NOT NULL
    ORDER BY a.expires_at DESC LIMIT most
$$;

-- Removes up to `batch` of those that expire by `until`, and gives how many.
CREATE OR REPLACE FUNCTION semel._drop_bodies(until timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    seqs bigint[] := ARRAY (
        SELECT a.record FROM semel.answers a
        WHERE a.expires_at <= until AND (SELECT r.expires_at FROM semel.records r WHERE r.seq = a.record) IS NOT NULL
        ORDER BY a.expires_at LIMIT batch FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM semel.answers WHERE record = ANY (seqs);
    DELETE FROM semel.payloads WHERE record = ANY (seqs);
    RETURN cardinality(seqs);
END $$;

-- Takes out of a text its width and other compatibility forms, its case, its spaces, and a leading `#`.
CREATE OR REPLACE FUNCTION semel._fold(value text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    plain text := lower(normalize(value, NFKC) COLLATE "C");
BEGIN
    IF to_regcollation('pg_catalog."und-x-icu"') IS NULL THEN
        plain := lower(plain COLLATE "default");
    ELSE
        plain := lower(plain COLLATE pg_catalog."und-x-icu");
    END IF;
    RETURN ltrim(translate(plain, E'\u03C2 \t\n\u000B\f\r\u0085\u1680\u2028\u2029\u0307\u200B\u200E\u200F\uFEFF', E'\u03C3'), '#');
END $$;

-- Most values are plain ASCII, and need no call.
CREATE OR REPLACE FUNCTION semel._term(value text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN value COLLATE "C" ~ '[^!"$-~]' THEN semel._fold(left(value, 128)) COLLATE "C"
                ELSE lower(left(value, 128) COLLATE "C") END
$$;

CREATE OR REPLACE FUNCTION semel._index(is_claim boolean, made_at timestamptz, id bytea, before jsonb, after jsonb) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
DECLARE
    old_terms text[] := ARRAY (SELECT semel._term(value) FROM jsonb_each_text(before));
    new_terms text[] := ARRAY (SELECT semel._term(value) FROM jsonb_each_text(after));
    gone      text;
BEGIN
    FOREACH gone IN ARRAY old_terms LOOP
        CONTINUE WHEN gone = ANY (new_terms);
        DELETE FROM semel.terms t WHERE t.term = gone AND t.is_claim = is_claim AND t.made_at = made_at AND t.id = id;
    END LOOP;
    INSERT INTO semel.terms AS t
    SELECT made_at, is_claim, semel._term(f.value), id, CASE WHEN count(*) = 1 THEN min(f.key) END
    FROM jsonb_each_text(after) f GROUP BY 3
    ON CONFLICT ON CONSTRAINT terms_pkey DO UPDATE SET field = excluded.field WHERE t.field IS DISTINCT FROM excluded.field;
END $$;

CREATE OR REPLACE FUNCTION semel._index_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'claims' THEN
        PERFORM semel._index(true, OLD.claimed_at, OLD.id, OLD.fields, NEW.fields);
    ELSE
        PERFORM semel._index(false, coalesce(NEW.made_at, OLD.made_at), coalesce(NEW.id, OLD.id), OLD.fields, NEW.fields);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION semel._item(item text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT int8send(octet_length(item)::bigint) || convert_to(item, 'UTF8')
$$;

CREATE OR REPLACE FUNCTION semel._id(scope text, caller text, key text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT substr(sha256(semel._item('semel key') || semel._item(key)), 1, 4)
        || substr(sha256(semel._item('semel id') || semel._item(scope) || semel._item(caller) || semel._item(key)), 1, 12)
$$;

CREATE OR REPLACE FUNCTION semel._is_name(name text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT name ~ '^[A-Za-z0-9_.-]+$' AND length(name) <= 64
$$;

CREATE OR REPLACE FUNCTION semel._is_key(key text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT key ~ '^[ -~]+$' AND length(key) <= 255
$$;

-- jsonb has already settled spacing, member order and escapes. This makes 500.00 equal to 500.
CREATE OR REPLACE FUNCTION semel._without_trailing_zeros(value jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE STRICT AS $$
BEGIN
    IF value::text !~ '[.][0-9]*0([],}]|$)' THEN
        RETURN value;
    END IF;
    RETURN CASE jsonb_typeof(value)
        WHEN 'number' THEN to_jsonb(trim_scale(value::text::numeric))
        WHEN 'array' THEN (
            SELECT jsonb_agg(semel._without_trailing_zeros(item) ORDER BY place)
            FROM jsonb_array_elements(value) WITH ORDINALITY items (item, place))
        WHEN 'object' THEN (
            SELECT jsonb_object_agg(name, semel._without_trailing_zeros(member))
            FROM jsonb_each(value) members (name, member))
        ELSE value
    END;
END $$;

CREATE OR REPLACE FUNCTION semel._digest(value jsonb) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT decode('01', 'hex') || sha256(convert_to(value::text, 'UTF8'))
$$;

CREATE OR REPLACE FUNCTION semel._fingerprint(value jsonb) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT semel._digest(semel._without_trailing_zeros(value))
$$;

CREATE OR REPLACE FUNCTION semel.claim(
    name text, caller text, key text,
    request jsonb DEFAULT NULL, fields jsonb DEFAULT '{}', keep interval DEFAULT '35 days',
    OUT first boolean, OUT result jsonb)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    record_id bytea;
    print     bytea;
    earlier   record;
    made_at   timestamptz;
BEGIN
    -- NULL fails each of these, so a missing login can never become the empty caller.
    IF semel._is_name(name) IS NOT TRUE THEN
        RAISE 'a name is 1 to 64 letters, digits, _, . or -' USING ERRCODE = 'SE001';
    ELSIF (caller !~ E'[\\u0001-\\u001f\\u007f-\\u009f]' AND octet_length(caller) <= 255) IS NOT TRUE THEN
        RAISE 'a caller is up to 255 bytes without control characters; use '''' for none, not NULL'
            USING ERRCODE = 'SE001';
    ELSIF semel._is_key(key) IS NOT TRUE THEN
        RAISE 'a key is 1 to 255 printable ASCII characters' USING ERRCODE = 'SE001';
    ELSIF keep <= interval '0' THEN
        RAISE 'keep must be above zero, or NULL for ever' USING ERRCODE = 'SE001';
    ELSIF fields <> '{}' THEN
        IF jsonb_typeof(fields) <> 'object' THEN
            RAISE 'fields must be a JSON object' USING ERRCODE = 'SE001';
        END IF;
        fields := (SELECT jsonb_object_agg(f.key, f.value) FROM jsonb_each_text(fields) f WHERE f.value IS NOT NULL);
    END IF;

    record_id := semel._id('once:' || name, caller, key);
    IF request IS NOT NULL THEN
        print := semel._fingerprint(request);
    END IF;

    LOOP
        -- This waits for a transaction that holds the key, and takes over if that one rolls back.
        INSERT INTO semel.claims (claimed_at, expires_at, id, name, caller, key, fingerprint, fields)
        SELECT c.stamp, c.stamp - c.lag + keep, record_id, claim.name, claim.caller, claim.key, print, claim.fields
        FROM semel._clock(now()) c
        ON CONFLICT (id) DO NOTHING RETURNING claimed_at INTO made_at;
        first := FOUND;
        IF first AND claim.fields <> '{}' THEN
            INSERT INTO semel.unseen VALUES (made_at, record_id);
            PERFORM semel._index(true, made_at, record_id, NULL, claim.fields);
        END IF;
        EXIT WHEN first;

        SELECT r.fingerprint, r.result, r.expires_at, r.claimed_at INTO earlier
        FROM semel.claims r WHERE r.id = record_id;
        -- The claim may have been swept since the insert.
        CONTINUE WHEN NOT FOUND;
        IF semel._has_expired(earlier.claimed_at, earlier.expires_at) THEN
            DELETE FROM semel.claims r WHERE r.id = record_id AND r.expires_at <= earlier.expires_at;
        ELSIF earlier.result IS NULL THEN
            RAISE 'this transaction has claimed the key already, and has not finished it' USING ERRCODE = 'SE004';
        ELSIF earlier.fingerprint <> print THEN
            RAISE 'this key was used for a different request' USING ERRCODE = 'SE002',
                HINT = 'A retry must repeat the request exactly; a new request needs a new key.';
        ELSE
            result := earlier.result;
            EXIT;
        END IF;
    END LOOP;
END $$;

-- A user's id is often an integer, which PostgreSQL would not turn into text by itself.
CREATE OR REPLACE FUNCTION semel.claim(
    name text, caller bigint, key text,
    request jsonb DEFAULT NULL, fields jsonb DEFAULT '{}', keep interval DEFAULT '35 days',
    OUT first boolean, OUT result jsonb)
LANGUAGE sql AS $$
    SELECT * FROM semel.claim(name, caller::text, key, request, fields, keep)
$$;

CREATE OR REPLACE FUNCTION semel.finish(name text, caller bigint, key text, result jsonb DEFAULT NULL) RETURNS boolean
LANGUAGE sql AS $$
    SELECT semel.finish(name, caller::text, key, result) IS NOT NULL
$$;

-- Libraries pass a length of time as seconds. PostgreSQL would turn too many into a negative interval, so this stops at
-- some 6,000 years.
CREATE OR REPLACE FUNCTION semel._seconds(seconds float8) RETURNS interval LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN seconds IS NOT NULL THEN make_interval(secs => greatest(least(seconds, 2e11), -2e11)) END
$$;

CREATE OR REPLACE FUNCTION semel._require_finished() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM semel.claims r WHERE r.id = NEW.id AND r.result IS NULL) THEN
        RAISE 'semel.claim was not followed by semel.finish in the same transaction' USING ERRCODE = 'SE003',
            HINT = 'Under autocommit each statement is its own transaction; put claim, the work and finish in one.';
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION semel.bind(name text, value text, owner text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    holder text;
BEGIN
    IF (least(length(name), length(value), length(owner)) > 0 AND length(name || value || owner) IS NOT NULL
        AND greatest(octet_length(name), octet_length(value), octet_length(owner)) <= 255) IS NOT TRUE THEN
        RAISE 'a binding''s name, value and owner are each 1 to 255 bytes' USING ERRCODE = 'SE001';
    END IF;
    -- The loop is for an unbind that comes between the two statements.
    WHILE holder IS NULL LOOP
        INSERT INTO semel.bindings (name, value, owner) VALUES (bind.name, bind.value, bind.owner)
        ON CONFLICT ON CONSTRAINT bindings_pkey DO NOTHING;
        SELECT b.owner INTO holder FROM semel.bindings b WHERE b.name = bind.name AND b.value = bind.value;
    END LOOP;
    RETURN holder;
END $$;

-- An order's id is often an integer, which PostgreSQL would not turn into text by itself.
CREATE OR REPLACE FUNCTION semel.bind(name text, value text, owner bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT semel.bind(name, value, owner::text)::bigint
$$;

CREATE OR REPLACE FUNCTION semel.unbind(name text, value text, owner text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM semel.bindings b WHERE b.name = unbind.name AND b.value = unbind.value AND b.owner = unbind.owner;
    RETURN FOUND;
END $$;

CREATE OR REPLACE FUNCTION semel.unbind(name text, value text, owner bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT semel.unbind(name, value, owner::text)
$$;

-- Frees a finished claim, and says whether there was one. A transaction that claims the key meanwhile waits for
-- this one, as it would for a claim.
CREATE OR REPLACE FUNCTION semel.forget(name text, caller text, key text) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    record_id bytea;
    gone      record;
BEGIN
    IF (semel._is_name(name) AND caller IS NOT NULL AND semel._is_key(key)) IS NOT TRUE THEN
        RAISE 'give the name, the caller and the key as semel.claim had them; use '''' for no caller, not NULL'
            USING ERRCODE = 'SE001';
    END IF;
    record_id := semel._id('once:' || name, caller, key);
    DELETE FROM semel.claims r WHERE r.id = record_id RETURNING r.result, r.claimed_at, r.expires_at INTO gone;
    IF NOT FOUND THEN
        RETURN false;
    ELSIF gone.result IS NULL THEN
        RAISE 'this transaction has claimed the key, and has not finished it' USING ERRCODE = 'SE004';
    END IF;
    DELETE FROM semel.unseen u WHERE u.id = record_id;
    RETURN NOT semel._has_expired(gone.claimed_at, gone.expires_at);
END $$;

CREATE OR REPLACE FUNCTION semel.forget(name text, caller bigint, key text) RETURNS boolean LANGUAGE sql AS $$
    SELECT semel.forget(name, caller::text, key)
$$;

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

-- Says whether a message may have been sent although the ledger has no sign of it, after a restore or a failover. The
-- number is the latest time that there is.
CREATE OR REPLACE FUNCTION semel._may_have_forgotten(id bytea) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM semel.kv WHERE key > 'restore/' AND key < 'restore/~' AND CASE
            WHEN key = 'restore/until' THEN value = '253402300799999'
            WHEN key LIKE 'restore/lost/%' THEN strpos(value, encode(id, 'hex')) > 0
            ELSE key IN ('restore/pending', 'restore/loss-pending') END)
$$;

-- Gives a message's state as it is stored, or NULL if the key is free.
CREATE OR REPLACE FUNCTION semel._state(message bytea) RETURNS text LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    SELECT state FROM semel.records
    WHERE seq = (SELECT record FROM semel.ids WHERE id = message) AND NOT semel._has_expired(made_at, expires_at)
$$;

-- Fails with a serialization error if the message exists and this transaction's snapshot is too old to show it.
CREATE OR REPLACE FUNCTION semel._require_visible(message bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        BEGIN
            INSERT INTO semel.ids (id) VALUES (message) ON CONFLICT DO NOTHING;
            -- This undoes the insert, and so keeps no later hand-over waiting.
            RAISE no_data_found;
        EXCEPTION WHEN no_data_found THEN
        END;
    END IF;
END $$;

-- The message becomes void and due. A relay then closes its case and starts its retention.
CREATE OR REPLACE FUNCTION semel.cancel(destination text, key text) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    message      bytea := semel._id('destination:' || destination, '', key);
    is_forgotten boolean := semel._may_have_forgotten(message);
    own_group    text;
BEGIN
    PERFORM semel._require_message_name(destination, key);
    PERFORM semel._require_visible(message);
    -- A relay's claim is conditional on the revision, so only one of the two is ever written.
    UPDATE semel.records r
    SET state = 'void', revision = txid_current(), due_at = (SELECT least(stamp, latest) FROM semel._clock(now()))
    WHERE r.seq = (SELECT record FROM semel.ids WHERE id = message) AND NOT is_forgotten
      AND r.state IN ('waiting', 'queued', 'failed')
      AND NOT EXISTS (SELECT FROM semel.history h WHERE h.record = r.seq AND h.state = 'rejected')
    RETURNING r.group_name INTO own_group;
    IF own_group > '' THEN
        INSERT INTO semel.changed_groups VALUES (destination, own_group);
    END IF;
    RETURN CASE coalesce(semel._state(message), CASE WHEN NOT is_forgotten THEN 'free' END)
        WHEN 'void' THEN 'cancelled' WHEN 'free' THEN 'missing' ELSE 'too_late' END;
END $$;

CREATE OR REPLACE FUNCTION semel.reschedule(destination text, key text, at timestamptz) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    message bytea := semel._id('destination:' || destination, '', key);
    moment  timestamptz := clock_timestamp();
    due     timestamptz;
BEGIN
    PERFORM semel._require_message_name(destination, key);
    PERFORM semel._require_visible(message);
    IF (at <= moment + interval '3650 days') IS NOT TRUE THEN
        RAISE 'a time is at most 3650 days ahead, and not NULL' USING ERRCODE = 'SE001';
    END IF;
    SELECT CASE WHEN reschedule.at > stamp THEN reschedule.at ELSE least(stamp, latest) END INTO due
    FROM semel._clock(moment);
    UPDATE semel.records r SET due_at = due, queued_at = due, revision = txid_current()
    WHERE r.seq = (SELECT record FROM semel.ids WHERE id = message) AND r.state IN ('waiting', 'queued');
    RETURN CASE WHEN FOUND THEN 'rescheduled' WHEN semel._state(message) IS NULL THEN 'missing' ELSE 'too_late' END;
END $$;

CREATE OR REPLACE FUNCTION semel._find_unread(destinations text[], most integer, max_body integer)
RETURNS TABLE (record semel.records, headers bytea, body_length integer, body bytea)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT unread.r, p.headers, octet_length(p.body), CASE WHEN octet_length(p.body) <= max_body THEN p.body END
    FROM unnest(destinations) name
    CROSS JOIN LATERAL (
        -- The range keeps the destination in the order, which then only the index of unread messages can give.
        SELECT r, r.seq FROM semel.records r
        WHERE r.destination BETWEEN name AND name AND r.state = 'queued' AND r.group_name IS NULL
        ORDER BY r.destination, r.seq LIMIT most
    ) unread
    LEFT JOIN LATERAL (SELECT p.headers, p.body FROM semel.payloads p WHERE p.record = unread.seq LIMIT 1) p ON true;
END $$;

CREATE OR REPLACE FUNCTION semel._with_changed_groups(destinations text[]) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT name FROM unnest(destinations) name
    CROSS JOIN LATERAL (SELECT FROM semel.changed_groups WHERE destination = name LIMIT 1) changed;
END $$;

-- Releases the first waiting message of each changed group that has no released one under way, and gives how many
-- entries have left the list. Whatever changes a group lists it in the same commit, so no change is missed.
CREATE OR REPLACE FUNCTION semel._release_next(name text, stops_at_unread boolean, most integer, moment timestamptz)
RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan SET lock_timeout = '1s' AS $$
DECLARE
    groups       text[];
    firsts       bigint[];
    released     bigint[];
    first_unread bigint;
    taken        integer;
    kept         integer;
BEGIN
    PERFORM semel._require_durable();
    -- Unlike an advisory lock, this also stops a call whose snapshot is older than the last release.
    INSERT INTO semel.kv (key, value) VALUES ('release/' || name, '') ON CONFLICT (key) DO UPDATE SET value = '';

    WITH entries AS (
        DELETE FROM semel.changed_groups WHERE ctid = ANY (ARRAY (
            SELECT ctid FROM semel.changed_groups WHERE destination = name ORDER BY group_name LIMIT most))
        RETURNING group_name)
    SELECT count(*), array_agg(DISTINCT group_name) INTO taken, groups FROM entries;

    -- A released message sorts before all that wait. The unread messages are looked at in the same snapshot.
    SELECT array_agg(changed), array_agg(first.seq), CASE WHEN stops_at_unread THEN (
        SELECT r.seq FROM semel.records r
        WHERE r.destination BETWEEN name AND name AND r.state = 'queued' AND r.group_name IS NULL
        ORDER BY r.destination, r.seq LIMIT 1) END
    INTO groups, firsts, first_unread
    FROM unnest(groups) changed CROSS JOIN LATERAL (
        SELECT r.seq, r.state FROM semel.records r
        WHERE r.destination = name AND r.group_name = changed
          AND r.group_name > '' AND r.state IN ('waiting', 'queued', 'running', 'accepted', 'unknown', 'failed')
        ORDER BY r.state = 'waiting', r.seq LIMIT 1
    ) first WHERE first.state = 'waiting';

    -- An app that is cancelling or moving a message has its row locked.
    WITH changed AS (
        UPDATE semel.records r SET state = 'queued', due_at = greatest(r.due_at, moment), revision = txid_current()
        WHERE r.seq = ANY (ARRAY (
            SELECT seq FROM semel.records
            WHERE seq = ANY (firsts) AND (state = 'waiting') IS TRUE AND (seq > first_unread) IS NOT TRUE
            FOR UPDATE SKIP LOCKED))
        RETURNING r.seq)
    SELECT coalesce(array_agg(seq), '{}') INTO released FROM changed;

    INSERT INTO semel.changed_groups
    SELECT name, changed FROM unnest(groups, firsts) f (changed, seq) WHERE seq <> ALL (released);
    GET DIAGNOSTICS kept = ROW_COUNT;
    RETURN taken - kept;
END $$;

-- Gives the canonical JSON of docs/reference/formats.md. Only `_was_posted_under_schema_1` needs it.
CREATE OR REPLACE FUNCTION semel._canonical(value jsonb) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    spelled text;
    digits  text;
    power   integer;
BEGIN
    CASE jsonb_typeof(value)
    WHEN 'object' THEN
        RETURN '{' || coalesce((
            SELECT string_agg(member, ',' ORDER BY member COLLATE "C")
            FROM jsonb_each(value) m, concat(semel._canonical(to_jsonb(m.key)), ':', semel._canonical(m.value)) member), '') || '}';
    WHEN 'array' THEN
        RETURN '[' || coalesce((
            SELECT string_agg(semel._canonical(item), ',' ORDER BY place)
            FROM jsonb_array_elements(value) WITH ORDINALITY items (item, place)), '') || ']';
    WHEN 'number' THEN
        digits := ltrim(translate(value::text, '-.', ''), '0');
        power := length(digits) - length(rtrim(digits, '0')) - length(split_part(value::text, '.', 2));
        RETURN CASE WHEN digits = '' THEN '0' ELSE
            concat(substring(value::text FROM '^-'), rtrim(digits, '0'), 'e' || nullif(power, 0)) END;
    ELSE
        -- Escaped backslashes are set aside first, so that none is taken for the start of another escape.
        spelled := replace(value::text, E'\\\\', chr(1));
        FOR code IN 8..13 LOOP
            spelled := replace(spelled, btrim(to_json(chr(code))::text, '"'), E'\\u000' || to_hex(code));
        END LOOP;
        RETURN replace(spelled, chr(1), E'\\\\');
    END CASE;
END $$;

-- Schema 1 gave a payload that came over HTTP the fingerprint of a request. This says whether a record is such a
-- message, with this payload.
CREATE OR REPLACE FUNCTION semel._was_posted_under_schema_1(seq bigint, fingerprint bytea, payload text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF seq > coalesce((SELECT value::bigint FROM semel.kv WHERE key = 'schema-1/last-record'), 0) THEN
        RETURN false;
    END IF;
    -- The 40 zero bytes are an empty method, host, path, query and list of headers.
    RETURN fingerprint = decode('01', 'hex') || sha256(
        semel._item('semel request') || decode(repeat('00', 40), 'hex') || semel._item('json')
        || semel._item(semel._canonical(payload::jsonb)));
END $$;
$step$;
END IF;
LOOP
EXECUTE $step$
SELECT greatest(0, (SELECT value::bigint FROM semel.kv WHERE key = 'schema-1/last-record')
                 - (SELECT value::bigint FROM semel.kv WHERE key = 'schema-1/converted'))
$step$ INTO remaining;
EXIT WHEN remaining = 0;
EXECUTE $step$
DO $$
DECLARE
    done    bigint := (SELECT value::bigint FROM semel.kv WHERE key = 'schema-1/converted');
    through bigint := coalesce(
        (SELECT seq FROM semel.records WHERE seq > done ORDER BY seq OFFSET 9999 LIMIT 1),
        (SELECT value::bigint FROM semel.kv WHERE key = 'schema-1/last-record'));
BEGIN
    SET LOCAL enable_seqscan = off;
    SET LOCAL jit = off;
    UPDATE semel.records SET
        value = json_build_array(
            1, encode(token, 'hex'), attempts,
            ARRAY[semel._millis(deadline) - semel._millis(started_at),
                  semel._millis(settles_at) - semel._millis(started_at),
                  semel._millis(changed_at) - semel._millis(started_at)],
            status, encode(owner, 'hex'), method, path, steps,
            nullif(jsonb_strip_nulls(jsonb_build_object(
                'is_repeat', nullif(is_repeat, false),
                'report_to', report_to,
                'tries', nullif(tries, 0),
                'accepted', nullif(accepted, false),
                'case', CASE WHEN case_id IS NOT NULL THEN ARRAY[encode(case_id, 'hex'), case_cause, case_report_to] END,
                -- Schema 1's relay sent a header such as `{key}` as that text, so a repeat with it filled in would be a new call.
                'details', CASE WHEN destination > '' AND state IN ('running', 'unknown') THEN '{"sent_unfilled":true}'::jsonb END
            )), '{}')),
        -- A job's key no longer expires.
        expires_at = CASE WHEN scope <> 'run' OR state NOT IN ('done', 'rejected') THEN expires_at END,
        -- This fails any write by schema 1 that is still under way.
        revision = txid_current(),
        -- A dropped column keeps its bytes, so these are cleared.
        deadline = NULL, settles_at = NULL, changed_at = NULL, attempts = NULL, steps = NULL, tries = NULL, status = NULL,
        is_repeat = NULL, accepted = NULL, owner = NULL, token = NULL, method = NULL, path = NULL, report_to = NULL,
        case_id = NULL, case_cause = NULL, case_report_to = NULL
    WHERE seq > done AND seq <= through AND token IS NOT NULL;
    UPDATE semel.kv SET value = through WHERE key = 'schema-1/converted';
END $$;
$step$;
END LOOP;
EXECUTE $step$
-- Schema 1's terms kept their spaces, their `#`, and the width and case of all but ASCII. The new ones follow from them.
-- This comes before any table is locked, so an app's calls go on.
WITH old AS (DELETE FROM semel.terms WHERE term <> semel._term(term) RETURNING *)
INSERT INTO semel.terms
SELECT made_at, is_claim, semel._term(term), id, CASE WHEN count(*) = 1 THEN min(field) END FROM old
-- An app that has swept a record during the upgrade has not found its old terms.
WHERE CASE WHEN is_claim THEN EXISTS (SELECT FROM semel.claims c WHERE c.id = old.id)
           ELSE EXISTS (SELECT FROM semel.ids i WHERE i.id = old.id) END
GROUP BY 1, 2, 3, 4
ON CONFLICT ON CONSTRAINT terms_pkey DO UPDATE SET field = NULL;

-- Autovacuum gives way only to a lock that has waited for a second. This lock can wait so long, since no call of an
-- app conflicts with it.
SET LOCAL lock_timeout = '5s';
LOCK semel.ids, semel.records IN SHARE UPDATE EXCLUSIVE MODE;
SET LOCAL lock_timeout = '400ms';

-- `semel.send` takes its locks in this order.
LOCK semel.ids, semel.records;

ALTER TABLE semel.records
    DROP CONSTRAINT needs_semel_0_2_0,
    DROP deadline, DROP settles_at, DROP changed_at, DROP attempts, DROP steps, DROP tries, DROP status, DROP is_repeat,
    DROP accepted, DROP owner, DROP token, DROP method, DROP path, DROP report_to, DROP case_id, DROP case_cause,
    DROP case_report_to;

DROP FUNCTION semel._millis, semel._send_1, semel._enqueue_1;
DELETE FROM semel.kv WHERE key = 'schema-1/converted';
UPDATE semel.schema_version SET version = 2;
$step$;
END IF;
PERFORM set_config('lock_timeout', own_timeout, true);
END $migration$;
