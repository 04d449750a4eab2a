
-- Keys claimed inside an app's own transaction. They commit with the effect or not at all, so such
-- a record is done from the start, and is never running or unknown.

-- Lets the gateway tell "not claimed" from "nothing is ever claimed under this name".
CREATE INDEX records_once ON semel.records (scope) WHERE caller = '' AND starts_with(scope, 'once:');

CREATE TABLE semel.bindings (
    name     text        COLLATE "C" NOT NULL,
    value    text        COLLATE "C" NOT NULL,
    owner    text        NOT NULL,
    bound_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (name, value)
);

CREATE FUNCTION semel._item(item text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT int8send(octet_length(item)::bigint) || convert_to(item, 'UTF8')
$$;

CREATE FUNCTION semel._once_id(name text, caller text, key text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT substr(sha256(
        semel._item('semel id') || semel._item('once:' || name) || semel._item(caller) || semel._item(key)), 1, 16)
$$;

-- jsonb has already settled spacing, member order and escapes. This makes 500.00 equal to 500.
CREATE FUNCTION semel._without_trailing_zeros(value jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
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

CREATE FUNCTION semel.claim(
    name text, caller text, key text,
    request jsonb DEFAULT NULL, fields jsonb DEFAULT '{}', keep interval DEFAULT '35 days',
    OUT first boolean, OUT result jsonb)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    record_id bytea;
    print     bytea;
    earlier   record;
BEGIN
    -- NULL fails each of these, so a missing login can never become the empty caller.
    IF (name ~ '^[A-Za-z0-9_.-]+$' AND length(name) <= 64) IS NOT TRUE THEN
        RAISE 'a name is 1 to 64 letters, digits, _, . or -' USING ERRCODE = 'SE001';
    ELSIF (caller !~ E'[\\u0001-\\u001f\\u007f-\\u009f]' AND octet_length(caller) <= 255) IS NOT TRUE THEN
        RAISE 'a caller is up to 255 bytes without control characters; use '''' for none, not NULL'
            USING ERRCODE = 'SE001';
    ELSIF (key ~ '^[ -~]+$' AND length(key) <= 255) IS NOT TRUE THEN
        RAISE 'a key is 1 to 255 printable ASCII characters' USING ERRCODE = 'SE001';
    ELSIF keep <= interval '0' THEN
        RAISE 'keep must be above zero, or NULL for ever' USING ERRCODE = 'SE001';
    ELSIF fields <> '{}' THEN
        IF jsonb_typeof(fields) <> 'object' THEN
            RAISE 'fields must be a JSON object' USING ERRCODE = 'SE001';
        END IF;
        fields := (SELECT jsonb_object_agg(f.key, f.value) FROM jsonb_each_text(fields) f WHERE f.value IS NOT NULL);
    END IF;

    record_id := semel._once_id(name, caller, key);
    IF request IS NOT NULL THEN
        print := decode('01', 'hex') || sha256(convert_to(semel._without_trailing_zeros(request)::text, 'UTF8'));
    END IF;

    LOOP
        -- This waits for a transaction that holds the key, and takes over if that one rolls back.
        INSERT INTO semel.records (
            id, scope, caller, key, state, fingerprint, route, method, path, fields, token, attempts,
            is_repeat, deadline, settles_at, started_at, changed_at, expires_at, steps)
        VALUES (
            record_id, 'once:' || name, claim.caller, claim.key, 'done', print, name, '', '',
            coalesce(claim.fields, '{}'), record_id, 1, false, now(), now(), now(), now(), now() + keep, 0)
        ON CONFLICT (id) DO NOTHING;
        first := FOUND;
        EXIT WHEN first;

        SELECT r.fingerprint, r.result, r.expires_at INTO earlier FROM semel.records r WHERE r.id = record_id;
        -- Swept since the insert.
        CONTINUE WHEN NOT FOUND;
        IF earlier.expires_at <= now() THEN
            DELETE FROM semel.records r WHERE r.id = record_id AND r.expires_at <= now();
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

CREATE FUNCTION semel.finish(name text, caller text, key text, result jsonb DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    record_id bytea := semel._once_id(name, caller, key);
BEGIN
    -- No other transaction can see an unfinished claim, so only its own can finish it.
    UPDATE semel.records r SET result = coalesce(finish.result, 'null') WHERE r.id = record_id AND r.result IS NULL;
    IF NOT FOUND THEN
        RAISE 'this transaction has no unfinished claim on the key' USING ERRCODE = 'SE004',
            HINT = 'Call semel.finish once, and only when semel.claim gave first = true.';
    END IF;
END $$;

CREATE FUNCTION semel._require_finished() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM semel.records r WHERE r.id = NEW.id AND r.result IS NULL) THEN
        RAISE 'semel.claim was not followed by semel.finish in the same transaction' USING ERRCODE = 'SE003',
            HINT = 'Under autocommit each statement is its own transaction; put claim, the work and finish in one.';
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER claims_are_finished AFTER INSERT ON semel.records
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (starts_with(NEW.scope, 'once:'))
EXECUTE FUNCTION semel._require_finished();

CREATE FUNCTION semel.bind(name text, value text, owner text) RETURNS text LANGUAGE plpgsql AS $$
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
CREATE FUNCTION semel.bind(name text, value text, owner bigint) RETURNS bigint LANGUAGE sql AS $$
    SELECT semel.bind(name, value, owner::text)::bigint
$$;

CREATE FUNCTION semel.unbind(name text, value text, owner text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM semel.bindings b WHERE b.name = unbind.name AND b.value = unbind.value AND b.owner = unbind.owner;
    RETURN FOUND;
END $$;

CREATE FUNCTION semel.unbind(name text, value text, owner bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT semel.unbind(name, value, owner::text)
$$;
