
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
