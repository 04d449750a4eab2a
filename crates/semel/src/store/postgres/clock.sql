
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
