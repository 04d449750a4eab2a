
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
