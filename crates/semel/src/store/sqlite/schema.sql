-- Times are milliseconds since 1970.

-- Rows are appended in the order in which keys arrive. No two have the same id.
CREATE TABLE semel_records (
    seq         INTEGER PRIMARY KEY,
    id          BLOB    NOT NULL,
    scope       TEXT    NOT NULL,
    caller      TEXT    NOT NULL,
    key         TEXT    NOT NULL,
    state       TEXT    NOT NULL,
    fingerprint BLOB,
    owner       BLOB,
    route       TEXT    NOT NULL,
    method      TEXT    NOT NULL,
    path        TEXT    NOT NULL,
    fields      TEXT,
    token       BLOB    NOT NULL,
    attempts    INTEGER NOT NULL,
    is_repeat   INTEGER NOT NULL,
    deadline    INTEGER NOT NULL,
    settles_at  INTEGER NOT NULL,
    status      INTEGER,
    started_at  INTEGER NOT NULL,
    changed_at  INTEGER NOT NULL,
    due_at      INTEGER,
    expires_at  INTEGER,
    steps       INTEGER NOT NULL,
    report_to   TEXT,
    -- Empty for a record that is no message.
    destination TEXT    NOT NULL DEFAULT '',
    queued_at   INTEGER,
    tries       INTEGER,
    accepted    INTEGER,
    case_id        BLOB,
    case_cause     TEXT,
    case_report_to TEXT,
    CONSTRAINT only_settled_records_expire CHECK (
        expires_at IS NULL OR case_id IS NULL AND (state = 'done' OR state = 'rejected' OR state = 'not-done' OR state = 'void')),
    CONSTRAINT work_under_way_is_watched CHECK (
        due_at IS NOT NULL OR state <> 'queued' AND state <> 'running' AND state <> 'accepted')
) STRICT;

CREATE INDEX semel_records_lasting ON semel_records (destination, state, due_at, queued_at) WHERE expires_at IS NULL;
CREATE INDEX semel_records_expiry ON semel_records (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX semel_records_once ON semel_records (scope) WHERE caller = '' AND scope GLOB 'once:*';
CREATE INDEX semel_records_caller ON semel_records (caller) WHERE caller <> '';

-- The index of ids is `semel_ids` with the changes in `semel_id_log`, in order. Ids that an app can
-- write from its own transaction are never in the log.
CREATE TABLE semel_ids (
    id     BLOB    PRIMARY KEY,
    record INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The last row always stays, so that no number is used twice.
CREATE TABLE semel_id_log (
    number INTEGER PRIMARY KEY,
    id     BLOB    NOT NULL,
    -- NULL if it was removed.
    record INTEGER
) STRICT;

-- The start of each recorded value, in lower case.
CREATE TABLE semel_terms (
    term   TEXT    NOT NULL,
    record INTEGER NOT NULL,
    -- The field that has it, or NULL if several do.
    field  TEXT,
    PRIMARY KEY (term, record)
) STRICT, WITHOUT ROWID;

-- Keys that an app claimed with recorded fields, and that [[similar]] has yet to compare.
CREATE TABLE semel_unseen (
    seq INTEGER PRIMARY KEY,
    at  INTEGER NOT NULL,
    id  BLOB    NOT NULL UNIQUE
) STRICT;

-- Answers expire long before their keys. In a table of their own they free whole pages. A row with no
-- body only says when the record's payload expires.
CREATE TABLE semel_answers (
    record     INTEGER PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    headers    BLOB,
    body       BLOB
) STRICT;

CREATE INDEX semel_answers_expiry ON semel_answers (expires_at);

CREATE TABLE semel_payloads (
    record  INTEGER PRIMARY KEY,
    headers BLOB    NOT NULL,
    body    BLOB    NOT NULL
) STRICT;

CREATE TABLE semel_history (
    record INTEGER NOT NULL,
    step   INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    kind   TEXT    NOT NULL,
    state  TEXT    NOT NULL,
    person TEXT,
    detail TEXT    NOT NULL,
    PRIMARY KEY (record, step)
) STRICT, WITHOUT ROWID;

CREATE TABLE semel_cases (
    seq         INTEGER PRIMARY KEY,
    id          BLOB    NOT NULL UNIQUE,
    cause       TEXT    NOT NULL,
    -- A record's id, or NULL for a case about a whole destination.
    record      BLOB,
    destination TEXT    NOT NULL,
    report_to   TEXT,
    opened_at   INTEGER NOT NULL,
    opened_by   TEXT,
    summary     TEXT    NOT NULL,
    closed_at   INTEGER,
    closed_by   TEXT,
    resolution  TEXT,
    expires_at  INTEGER
) STRICT;

CREATE UNIQUE INDEX semel_cases_of_destinations ON semel_cases (destination, cause) WHERE record IS NULL AND closed_at IS NULL;
CREATE INDEX semel_cases_open ON semel_cases (cause) WHERE closed_at IS NULL;
CREATE INDEX semel_cases_expiry ON semel_cases (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX semel_cases_open_order ON semel_cases (seq) WHERE closed_at IS NULL;
CREATE INDEX semel_cases_cause ON semel_cases (cause);
CREATE INDEX semel_cases_record ON semel_cases (record);

CREATE TABLE semel_notes (
    seq     INTEGER PRIMARY KEY,
    case_id BLOB    NOT NULL,
    id      BLOB    NOT NULL,
    at      INTEGER NOT NULL,
    person  TEXT    NOT NULL,
    party   TEXT    NOT NULL,
    text    TEXT    NOT NULL,
    UNIQUE (case_id, id)
) STRICT;

-- Reports of cases, until those of one topic become one message.
CREATE TABLE semel_held (
    seq         INTEGER PRIMARY KEY,
    topic       TEXT    NOT NULL,
    destination TEXT    NOT NULL,
    json        TEXT    NOT NULL
) STRICT;

CREATE INDEX semel_held_topic ON semel_held (topic);

CREATE TABLE semel_topics (
    topic       TEXT    PRIMARY KEY,
    quiet_until INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- How many duplicates were stopped.
CREATE TABLE semel_tallies (
    since INTEGER NOT NULL,
    kind  TEXT    NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (since, kind)
) STRICT, WITHOUT ROWID;

CREATE TABLE semel_destinations (
    name       TEXT    PRIMARY KEY,
    named_at   INTEGER NOT NULL DEFAULT 0,
    held_until INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

CREATE TABLE semel_settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE semel_bindings (
    name     TEXT    NOT NULL,
    value    TEXT    NOT NULL,
    owner    TEXT    NOT NULL,
    bound_at INTEGER NOT NULL,
    PRIMARY KEY (name, value)
) STRICT, WITHOUT ROWID;

-- One row. A release may use the file if it knows at least the schema `usable_from`.
CREATE TABLE semel_schema (
    version        INTEGER NOT NULL,
    usable_from    INTEGER NOT NULL,
    oldest_release TEXT    NOT NULL,
    probes         INTEGER NOT NULL DEFAULT 0
) STRICT;

INSERT INTO semel_schema (version, usable_from, oldest_release) VALUES (1, 1, '0.1.0');
