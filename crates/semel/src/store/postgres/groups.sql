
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
