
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
