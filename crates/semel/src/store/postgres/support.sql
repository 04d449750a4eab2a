
-- The start of each recorded value, in lower case, with its record's or claim's place in a list.
CREATE TABLE semel.terms (
    made_at  timestamptz NOT NULL,
    is_claim boolean     NOT NULL,
    term     text        COLLATE "C" NOT NULL,
    id       bytea       NOT NULL,
    -- The field that has it, or NULL if several do.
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

-- Reports of cases, until those of one topic become one message.
CREATE TABLE semel.held (
    seq         bigint GENERATED ALWAYS AS IDENTITY,
    topic       text   COLLATE "C" NOT NULL,
    destination text   NOT NULL,
    json        text   NOT NULL,
    PRIMARY KEY (topic, seq)
);

CREATE TABLE semel.topics (
    topic       text        COLLATE "C" PRIMARY KEY,
    quiet_until timestamptz NOT NULL
);

-- How many duplicates were stopped.
CREATE TABLE semel.tallies (
    since timestamptz NOT NULL,
    count bigint      NOT NULL,
    kind  text        NOT NULL,
    PRIMARY KEY (since, kind)
);

CREATE FUNCTION semel._term(value text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT lower(left(value, 128) COLLATE "C")
$$;

CREATE FUNCTION semel._index(is_claim boolean, made_at timestamptz, id bytea, before jsonb, after jsonb) RETURNS void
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

CREATE FUNCTION semel._index_row() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'claims' THEN
        PERFORM semel._index(true, OLD.claimed_at, OLD.id, OLD.fields, NEW.fields);
    ELSE
        PERFORM semel._index(false, coalesce(NEW.made_at, OLD.made_at), coalesce(NEW.id, OLD.id), OLD.fields, NEW.fields);
    END IF;
    RETURN NULL;
END $$;

-- `semel.claim` and `_erase` index a claim themselves, so that one with no fields pays nothing.
CREATE TRIGGER index_new AFTER INSERT ON semel.records FOR EACH ROW
WHEN (NEW.fields IS NOT NULL AND NEW.scope <> 'mark') EXECUTE FUNCTION semel._index_row();
CREATE TRIGGER index_changed AFTER UPDATE OF fields ON semel.records FOR EACH ROW
WHEN (NEW.fields IS DISTINCT FROM OLD.fields AND NEW.scope <> 'mark') EXECUTE FUNCTION semel._index_row();
CREATE TRIGGER index_removed AFTER DELETE ON semel.records FOR EACH ROW
WHEN (OLD.fields IS NOT NULL AND OLD.scope <> 'mark') EXECUTE FUNCTION semel._index_row();
CREATE TRIGGER index_removed AFTER DELETE ON semel.claims FOR EACH ROW
WHEN (OLD.fields <> '{}') EXECUTE FUNCTION semel._index_row();

CREATE FUNCTION semel._held(shown integer)
RETURNS TABLE (topic text, destination text, count bigint, through bigint, oldest text[])
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET jit = off AS $$
#variable_conflict use_variable
BEGIN
    topic := '';
    LOOP
        SELECT h.topic, h.destination INTO topic, destination FROM semel.held h WHERE h.topic > topic ORDER BY h.topic LIMIT 1;
        EXIT WHEN topic IS NULL;
        CONTINUE WHEN EXISTS (SELECT FROM semel.topics t WHERE t.topic = topic AND t.quiet_until > now());
        SELECT count(*), max(h.seq) INTO count, through FROM semel.held h WHERE h.topic = topic;
        oldest := ARRAY (SELECT h.json FROM semel.held h WHERE h.topic = topic ORDER BY h.seq LIMIT shown);
        RETURN NEXT;
    END LOOP;
END $$;

-- A report whose commit came late can have a place before `through`, and is then not in `count`.
CREATE FUNCTION semel._release(name text, count integer, through bigint, report jsonb, quiet_for interval) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    places bigint[] := ARRAY (SELECT seq FROM semel.held WHERE topic = name AND seq <= through FOR UPDATE SKIP LOCKED);
BEGIN
    IF cardinality(places) = count THEN
        DELETE FROM semel.held WHERE topic = name AND seq = ANY (places);
        INSERT INTO semel.topics VALUES (name, now() + quiet_for)
        ON CONFLICT (topic) DO UPDATE SET quiet_until = excluded.quiet_until;
        PERFORM semel._notice(jsonb_build_object('report', report));
    END IF;
END $$;

CREATE FUNCTION semel._erase(ids bytea[], marker jsonb) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    named      bigint[] := semel._seqs(ids);
    erased     bigint[] := ARRAY (
        SELECT seq FROM semel.records
        WHERE seq = ANY (named) AND case_id IS NULL AND state = ANY ('{done,rejected,not-done,void}') ORDER BY seq FOR UPDATE);
    erased_ids bytea[] := ARRAY (SELECT id FROM semel.records WHERE seq = ANY (erased));
BEGIN
    UPDATE semel.records SET fields = marker, path = '', revision = txid_current() WHERE seq = ANY (erased);
    DELETE FROM semel.answers WHERE record = ANY (erased);
    UPDATE semel.history SET detail = 'erased' WHERE record = ANY (erased);
    DELETE FROM semel.notes WHERE case_id = ANY (ARRAY (SELECT id FROM semel.cases WHERE record = ANY (erased_ids)));
    UPDATE semel.cases SET summary = 'Erased', resolution = 'Erased' WHERE record = ANY (erased_ids);
    PERFORM semel._index(true, claimed_at, id, fields, marker)
    FROM (SELECT * FROM semel.claims WHERE id = ANY (ids) ORDER BY id FOR UPDATE) locked;
    UPDATE semel.claims SET fields = marker, result = 'null' WHERE id = ANY (ids);
    RETURN cardinality(ids) + cardinality(erased) - cardinality(semel._seqs(ids));
END $$;
