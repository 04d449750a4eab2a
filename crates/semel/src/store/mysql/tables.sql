
-- Text is kept as the bytes of its UTF-8, since every collation takes some different keys for one. Times are
-- milliseconds since 1970, and `made_at` is in microseconds.
--
-- Whatever can be written twice is kept unique by a primary key. InnoDB checks a duplicate in any other unique index by
-- locking the gaps around it, which would make unrelated keys wait for each other.

CREATE TABLE IF NOT EXISTS semel_records (
    id           BINARY(16)     NOT NULL PRIMARY KEY,
    -- The server numbers the messages, in their order. A node may give any other record a number below zero.
    seq          BIGINT         NOT NULL AUTO_INCREMENT,
    made_at      BIGINT         NOT NULL,
    -- A write is conditional on this, and gives it a value that no record with this id has had.
    revision     BIGINT         NOT NULL,
    scope        BLOB           NOT NULL,
    caller       VARBINARY(255) NOT NULL,
    `key`        VARBINARY(255) NOT NULL,
    state        VARBINARY(16)  NOT NULL,
    fingerprint  VARBINARY(255),
    route        BLOB           NOT NULL,
    fields       LONGBLOB,
    -- This is empty for a record that is no message.
    destination  VARBINARY(255) NOT NULL DEFAULT '',
    started_at   BIGINT         NOT NULL,
    due_at       BIGINT,
    expires_at   BIGINT,
    queued_at    BIGINT,
    -- No query reads this JSON. It is NULL for a staged message, as `semel_send` writes it.
    value        LONGBLOB,
    -- This is NULL until a message has been given an ordering group, and is empty if it was found to have none.
    group_name   VARBINARY(255),
    -- The history says this too, but an app's transaction may see an old history.
    was_rejected BOOLEAN        NOT NULL DEFAULT FALSE,
    -- The response and the payload expire at this time. It is NULL until there is a response, or the lack of one.
    kept_until   BIGINT,
    -- A short response may be here, in place of a row in `semel_answers`.
    headers      BLOB,
    body         BLOB,
    -- These three follow from the others, in such a way that finishing a request changes only the index `by_expiry`.
    -- They are not generated columns, since MySQL cannot load those from a dump that MariaDB's program has made. So an
    -- update must end by setting them to their defaults. Nothing checks that, since drizzle-kit fails on a CHECK here.
    settled_body BIGINT         DEFAULT (LEAST(kept_until, expires_at)),
    lasting_body BIGINT         DEFAULT (IF(expires_at IS NULL, kept_until, NULL)),
    group_state  VARBINARY(16)  DEFAULT (IF(destination = '', '', state)),
    UNIQUE KEY by_seq (seq),
    KEY by_expiry (settled_body, expires_at, destination, state, due_at),
    KEY by_lasting_body (lasting_body, seq),
    KEY by_age (made_at),
    KEY by_caller (caller, made_at),
    KEY by_group (destination, group_name, group_state, seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- These groups may have a message to release. A group can be listed many times, so that no two writers wait for
-- each other.
CREATE TABLE IF NOT EXISTS semel_changed_groups (
    seq         BIGINT         NOT NULL AUTO_INCREMENT PRIMARY KEY,
    destination VARBINARY(255) NOT NULL,
    group_name  VARBINARY(255) NOT NULL,
    KEY by_group (destination, group_name)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Records lie in the random order of their ids, so long responses are kept apart, where they crowd none out of the cache.
CREATE TABLE IF NOT EXISTS semel_answers (
    record  BIGINT   NOT NULL PRIMARY KEY,
    headers LONGBLOB NOT NULL,
    body    LONGBLOB NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS semel_payloads (
    record  BIGINT   NOT NULL PRIMARY KEY,
    headers LONGBLOB NOT NULL,
    body    LONGBLOB NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS semel_history (
    id     BINARY(16)    NOT NULL,
    step   BIGINT        NOT NULL,
    at     BIGINT        NOT NULL,
    kind   VARBINARY(32) NOT NULL,
    state  VARBINARY(16) NOT NULL,
    person BLOB,
    detail LONGBLOB      NOT NULL,
    PRIMARY KEY (id, step)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS semel_cases (
    id          BINARY(16)     NOT NULL PRIMARY KEY,
    seq         BIGINT         NOT NULL AUTO_INCREMENT,
    cause       VARBINARY(32)  NOT NULL,
    -- This is a record's id, or NULL for a case about a whole destination.
    record      BINARY(16),
    destination VARBINARY(255) NOT NULL,
    report_to   BLOB,
    opened_at   BIGINT         NOT NULL,
    opened_by   BLOB,
    summary     LONGBLOB       NOT NULL,
    closed_at   BIGINT,
    closed_by   BLOB,
    resolution  LONGBLOB,
    -- This is NULL for as long as the case is open.
    expires_at  BIGINT,
    KEY by_seq (seq),
    KEY by_cause (cause, seq),
    KEY by_record (record),
    KEY by_expiry (expires_at, seq),
    KEY by_open_cause (expires_at, cause, seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS semel_notes (
    case_id BINARY(16)    NOT NULL,
    id      BINARY(16)    NOT NULL,
    seq     BIGINT        NOT NULL AUTO_INCREMENT,
    at      BIGINT        NOT NULL,
    person  BLOB          NOT NULL,
    party   VARBINARY(32) NOT NULL,
    text    LONGBLOB      NOT NULL,
    PRIMARY KEY (case_id, id),
    KEY by_seq (seq)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- This holds the state that belongs to no record, such as settings, holds and held reports.
CREATE TABLE IF NOT EXISTS semel_kv (
    `key` VARBINARY(1024) NOT NULL PRIMARY KEY,
    -- This is NULL only inside a transaction that has locked an absent entry.
    value LONGBLOB
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- An app claims these keys in its own transactions. They commit with the effect, and need little of what a record has.
CREATE TABLE IF NOT EXISTS semel_claims (
    id          BINARY(16)     NOT NULL PRIMARY KEY,
    made_at     BIGINT         NOT NULL,
    revision    BIGINT         NOT NULL,
    name        VARBINARY(64)  NOT NULL,
    caller      VARBINARY(255) NOT NULL,
    `key`       VARBINARY(255) NOT NULL,
    fingerprint VARBINARY(255),
    fields      LONGBLOB,
    -- This is NULL for a claim that is kept for ever.
    expires_at  BIGINT,
    -- This is the session that has yet to finish the claim, or 0 once that is left to a person. A claim that has
    -- either never expires.
    open_in     BIGINT UNSIGNED,
    result      LONGBLOB,
    -- These two are as in a record, and are NULL until a node writes the claim.
    state       VARBINARY(16),
    value       LONGBLOB,
    KEY by_expiry (open_in, expires_at),
    KEY by_age (made_at),
    KEY by_caller (caller, made_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- These claims have recorded fields, and [[similar]] has yet to compare them.
CREATE TABLE IF NOT EXISTS semel_unseen (
    id      BINARY(16) NOT NULL PRIMARY KEY,
    made_at BIGINT     NOT NULL,
    KEY by_age (made_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS semel_bindings (
    name     VARBINARY(255) NOT NULL,
    value    VARBINARY(255) NOT NULL,
    owner    VARBINARY(255) NOT NULL,
    bound_at BIGINT         NOT NULL,
    PRIMARY KEY (name, value)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Each row is one recorded field of a record or a claim. `term` is the same for all spellings of its value.
CREATE TABLE IF NOT EXISTS semel_terms (
    id      BINARY(16)     NOT NULL,
    place   INT            NOT NULL,
    made_at BIGINT         NOT NULL,
    -- This is only the start of a long name, so that the index can hold it.
    name    VARBINARY(255) NOT NULL,
    term    VARBINARY(128) NOT NULL,
    PRIMARY KEY (id, place),
    KEY by_term (term, made_at, id, name)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- This table has one row. A release may use the schema if it knows at least the version `usable_from`.
CREATE TABLE IF NOT EXISTS semel_schema_version (
    id             INT           NOT NULL PRIMARY KEY,
    version        INT           NOT NULL,
    usable_from    INT           NOT NULL,
    oldest_release VARBINARY(32) NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- A load may have begun while the tables were being made.
CALL semel__refuse_partial_dump();
CALL semel__mark_if_restored();
