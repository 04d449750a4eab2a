CREATE SCHEMA IF NOT EXISTS semel;

-- Ids are digests, so each use of an index on them takes a random page. This is the only such index, and
-- is written only when a record is made or removed. All else goes by the record's number.
CREATE TABLE semel.ids (
    record bigint GENERATED ALWAYS AS IDENTITY,
    id     bytea  PRIMARY KEY
);

CREATE TABLE semel.records (
    seq            bigint      PRIMARY KEY,
    made_at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- A write is conditional on this, and gives it a value that no record with this id has had.
    revision       bigint      NOT NULL,
    deadline       timestamptz NOT NULL,
    settles_at     timestamptz NOT NULL,
    started_at     timestamptz NOT NULL,
    changed_at     timestamptz NOT NULL,
    attempts       bigint      NOT NULL,
    steps          bigint      NOT NULL,
    due_at         timestamptz,
    expires_at     timestamptz,
    queued_at      timestamptz,
    tries          bigint,
    status         integer,
    is_repeat      boolean     NOT NULL,
    accepted       boolean,
    id             bytea       NOT NULL,
    -- Empty for a record that is no message.
    destination    text        COLLATE "C" NOT NULL,
    state          text        COLLATE "C" NOT NULL,
    scope          text        NOT NULL,
    caller         text        NOT NULL,
    key            text        NOT NULL,
    fingerprint    bytea,
    owner          bytea,
    token          bytea       NOT NULL,
    route          text        NOT NULL,
    method         text        NOT NULL,
    path           text        NOT NULL,
    fields         jsonb,
    report_to      text,
    case_id        bytea,
    case_cause     text,
    case_report_to text,
    CONSTRAINT only_settled_records_expire
        CHECK (expires_at IS NULL OR case_id IS NULL AND state = ANY ('{done,rejected,not-done,void}')),
    CONSTRAINT work_under_way_is_watched CHECK (due_at IS NOT NULL OR state <> ALL ('{queued,running,accepted}'))
);

CREATE INDEX records_lasting ON semel.records (destination, state, due_at) INCLUDE (queued_at) WHERE expires_at IS NULL;
CREATE INDEX records_expiry ON semel.records (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX records_order ON semel.records (made_at);
CREATE INDEX records_caller ON semel.records (caller, made_at) WHERE caller <> '';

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
    -- A record's id, or NULL for a case about a whole destination.
    record      bytea,
    destination text        COLLATE "C" NOT NULL,
    report_to   text,
    opened_by   text,
    summary     text        NOT NULL,
    closed_by   text,
    resolution  text
);

CREATE UNIQUE INDEX cases_of_destinations ON semel.cases (destination, cause) WHERE record IS NULL AND closed_at IS NULL;
CREATE INDEX cases_open ON semel.cases (cause, seq) WHERE closed_at IS NULL;
CREATE INDEX cases_open_order ON semel.cases (seq) WHERE closed_at IS NULL;
CREATE INDEX cases_order ON semel.cases (seq);
CREATE INDEX cases_cause ON semel.cases (cause, seq);
CREATE INDEX cases_record ON semel.cases (record);
CREATE INDEX cases_expiry ON semel.cases (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE semel.destinations (
    name       text COLLATE "C" PRIMARY KEY,
    named_at   timestamptz,
    held_until timestamptz
);

CREATE TABLE semel.settings (
    name  text PRIMARY KEY,
    value text NOT NULL
);

-- One row. A release may use the schema if it knows at least the version `usable_from`.
CREATE TABLE semel.schema_version (
    version        integer NOT NULL,
    usable_from    integer NOT NULL,
    oldest_release text    NOT NULL,
    probes         bigint  NOT NULL DEFAULT 0
);

-- In a database that publishes all its tables, one with no primary key can change only with this.
ALTER TABLE semel.schema_version REPLICA IDENTITY FULL;
INSERT INTO semel.schema_version (version, usable_from, oldest_release) VALUES (1, 1, '0.1.0');
