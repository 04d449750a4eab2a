-- Times are milliseconds since 1970.

-- Rows are appended in the order in which keys arrive, and found through an index on a short
-- digest. That index is the only place where a new key writes to a random page.
CREATE TABLE semel_records (
    seq         INTEGER PRIMARY KEY,
    id          BLOB    NOT NULL UNIQUE,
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
    CONSTRAINT open_records_never_expire CHECK (expires_at IS NULL OR state NOT IN ('running', 'unknown')),
    CONSTRAINT running_records_are_watched CHECK (due_at IS NOT NULL OR state <> 'running')
) STRICT;

CREATE INDEX semel_records_open ON semel_records (due_at) WHERE state IN ('running', 'unknown');
CREATE INDEX semel_records_expiry ON semel_records (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX semel_records_once ON semel_records (scope) WHERE caller = '' AND scope GLOB 'once:*';

-- Answers expire long before their keys. In a table of their own they free whole pages.
CREATE TABLE semel_answers (
    record     INTEGER PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    headers    BLOB    NOT NULL,
    body       BLOB    NOT NULL
) STRICT;

CREATE INDEX semel_answers_expiry ON semel_answers (expires_at);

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
