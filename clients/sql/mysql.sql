
-- A procedure keeps the mode in which it was made, whatever the mode of its caller.
SET @semel_sql_mode = @@sql_mode, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION';

DELIMITER //

-- Refuses a ledger that a backup has filled only in part, since an empty table would free every key that it held.
CREATE PROCEDURE IF NOT EXISTS semel__refuse_partial_dump() SQL SECURITY INVOKER
BEGIN
    DECLARE v_made BIGINT;
    DECLARE v_is_loading BOOLEAN;
    DECLARE v_message VARCHAR(128);

    -- Each table has one bit, in the order in which they are made.
    SELECT BIT_OR(1 << FIELD(CAST(table_name AS BINARY), 'semel_records', 'semel_changed_groups', 'semel_answers', 'semel_payloads', 'semel_history', 'semel_cases', 'semel_notes', 'semel_kv', 'semel_claims', 'semel_unseen', 'semel_bindings', 'semel_terms', 'semel_schema_version')) >> 1,
           MAX(table_name = 'semel_loading')
    INTO v_made, v_is_loading FROM information_schema.tables WHERE table_schema = DATABASE();
    -- Whoever loads a backup makes this table first, since the app's tables may come long before the ledger's.
    IF v_is_loading THEN
        SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT =
            'the table semel_loading says that a backup has not been loaded to its end; drop it once one has been';
    END IF;
    -- A run of this script that has stopped leaves only its last tables unmade. A dump goes by the alphabet, so a load
    -- that has stopped leaves a gap.
    IF v_made & (v_made + 1) THEN
        SET v_message = CONCAT(
            'the ledger lacks ', ELT(BIT_COUNT(v_made ^ (v_made + 1)), 'semel_records', 'semel_changed_groups', 'semel_answers', 'semel_payloads', 'semel_history', 'semel_cases', 'semel_notes', 'semel_kv', 'semel_claims', 'semel_unseen', 'semel_bindings', 'semel_terms', 'semel_schema_version'),
            ', as when a backup was loaded only in part; load a whole backup');
        SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT = v_message;
    END IF;
END //

-- A ledger that has its version and lacks its procedures has come from a dump, and may have forgotten what it sent.
-- It is marked before any node can use it.
CREATE PROCEDURE IF NOT EXISTS semel__mark_if_restored() SQL SECURITY INVOKER
BEGIN
    -- The version is read first, since another run of this script writes it after the procedures.
    IF EXISTS (SELECT 1 FROM semel_schema_version) THEN
        IF NOT EXISTS (
            SELECT 1 FROM information_schema.routines WHERE routine_schema = DATABASE() AND routine_name = 'semel_claim'
        ) THEN
            INSERT INTO semel_kv VALUES ('restore/pending', '') ON DUPLICATE KEY UPDATE value = '';
        END IF;
    END IF;
END //

DELIMITER ;

CALL semel__refuse_partial_dump();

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

-- The procedures whose names start with `semel__` are Semel's own, and may change. There are no functions or triggers,
-- since those need rights that managed services withhold.
--
-- A variable hides a column of its name, so parameters start with `p_` and other variables with `v_`. Tables are read
-- only by SELECT, because a subquery in SET or IF would lock the rows that it reads.
DELIMITER //

-- Says whether a transaction is open. `@@autocommit` cannot tell, but outside a transaction a savepoint is not kept.
CREATE PROCEDURE IF NOT EXISTS semel__in_transaction(OUT p_is_open BOOLEAN) SQL SECURITY INVOKER
BEGIN
    DECLARE CONTINUE HANDLER FOR 1305 SET p_is_open = FALSE;
    SET p_is_open = TRUE;
    SAVEPOINT semel_probe;
    RELEASE SAVEPOINT semel_probe;
END //

-- A procedure that fails keeps its earlier writes. So each call that an app makes has a savepoint, or a transaction
-- of its own if the app has none.
CREATE PROCEDURE IF NOT EXISTS semel__begin(OUT p_is_nested BOOLEAN) SQL SECURITY INVOKER
BEGIN
    CALL semel__in_transaction(p_is_nested);
    IF p_is_nested THEN
        SAVEPOINT semel_call;
    ELSE
        START TRANSACTION;
    END IF;
END //

CREATE PROCEDURE IF NOT EXISTS semel__end(p_is_nested BOOLEAN) SQL SECURITY INVOKER
BEGIN
    IF p_is_nested THEN
        RELEASE SAVEPOINT semel_call;
    ELSE
        COMMIT AND NO CHAIN NO RELEASE;
    END IF;
END //

-- Undoes a call that has failed. Either argument is NULL if the call had not come so far.
CREATE PROCEDURE IF NOT EXISTS semel__undo(p_is_nested BOOLEAN, p_turn VARCHAR(64)) SQL SECURITY INVOKER
BEGIN
    -- A deadlock has rolled back the whole transaction, with its savepoints.
    DECLARE CONTINUE HANDLER FOR 1305 BEGIN END;
    IF p_turn IS NOT NULL THEN
        DO RELEASE_LOCK(p_turn);
    END IF;
    IF p_is_nested THEN
        ROLLBACK TO SAVEPOINT semel_call;
    ELSEIF NOT p_is_nested THEN
        ROLLBACK AND NO CHAIN NO RELEASE;
    END IF;
END //

-- Lets one duplicate at a time wait for a row. If several waited and the row's transaction rolled back, all but one
-- would deadlock. The row's key is what keeps out a second effect, so a call goes on if this wait times out.
CREATE PROCEDURE IF NOT EXISTS semel__await_turn(p_id BINARY(16), OUT p_turn VARCHAR(64)) SQL SECURITY INVOKER
BEGIN
    SET p_turn = CONCAT('semel:', CRC32(DATABASE()), ':', HEX(p_id));
    DO GET_LOCK(p_turn, 5);
END //

DELIMITER ;

-- An app's arguments are taken as LONGBLOB and checked here, since a lax session silently cuts a sized argument and
-- reads any text as a number. NULL fails each check.
DELIMITER //

CREATE PROCEDURE IF NOT EXISTS semel__require(p_is_valid BOOLEAN, p_rule VARCHAR(128)) SQL SECURITY INVOKER
BEGIN
    IF p_is_valid IS NOT TRUE THEN
        SIGNAL SQLSTATE 'SE001' SET MYSQL_ERRNO = 25001, MESSAGE_TEXT = p_rule;
    END IF;
END //

-- Requires UTF-8. A server warns of other bytes, or fails on them, or turns them into question marks.
CREATE PROCEDURE IF NOT EXISTS semel__require_text(p_text LONGBLOB, p_rule VARCHAR(128)) SQL SECURITY INVOKER
BEGIN
    DECLARE EXIT HANDLER FOR 1300, 1366, 1977, 3854 CALL semel__require(FALSE, p_rule);
    IF (CAST(CONVERT(p_text USING utf8mb4) AS BINARY) = p_text) IS NOT TRUE THEN
        CALL semel__require(FALSE, p_rule);
    END IF;
END //

-- Requires up to 255 bytes of UTF-8 without control characters or surrogates.
CREATE PROCEDURE IF NOT EXISTS semel__require_line(p_text LONGBLOB, p_rule VARCHAR(128)) SQL SECURITY INVOKER
BEGIN
    IF (LENGTH(p_text) <= 255 AND CONVERT(p_text USING latin1) NOT REGEXP '[^ -~]') IS NOT TRUE THEN
        CALL semel__require(LENGTH(p_text) <= 255 AND HEX(p_text) NOT REGEXP '^(..)*([01].|7F|C2[89].|ED[AB].)', p_rule);
        CALL semel__require_text(p_text, p_rule);
    END IF;
END //

CREATE PROCEDURE IF NOT EXISTS semel__require_json(p_json LONGBLOB, p_rule VARCHAR(128)) SQL SECURITY INVOKER
BEGIN
    DECLARE EXIT HANDLER FOR 1300, 1366, 1977, 3157, 3854 CALL semel__require(FALSE, p_rule);
    IF (CAST(CONVERT(p_json USING utf8mb4) AS BINARY) = p_json AND JSON_VALID(CONVERT(p_json USING utf8mb4))) IS NOT TRUE THEN
        CALL semel__require(FALSE, p_rule);
    END IF;
END //

-- Reads a number of seconds as milliseconds, within about ten thousand years of zero.
CREATE PROCEDURE IF NOT EXISTS semel__millis(p_seconds LONGBLOB, p_rule VARCHAR(128), OUT p_millis BIGINT) SQL SECURITY INVOKER
BEGIN
    IF (LENGTH(p_seconds) <= 64
        AND CONVERT(p_seconds USING latin1) REGEXP '^-?[0-9]+([.][0-9]*)?([eE][-+]?[0-9]{1,2})?(?!.|[[:space:]])') IS NOT TRUE THEN
        CALL semel__require(FALSE, p_rule);
    END IF;
    SET p_millis = CEIL(ROUND(GREATEST(LEAST(p_seconds + 0e0, 3.2e11), -3.2e11) * 1000, 3));
END //

CREATE PROCEDURE IF NOT EXISTS semel__require_name(p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB) SQL SECURITY INVOKER
BEGIN
    -- The patterns look for a wrong character, since `$` would match before a final newline.
    IF (LENGTH(p_name) BETWEEN 1 AND 64 AND CONVERT(p_name USING latin1) NOT REGEXP '[^A-Za-z0-9_.-]') IS NOT TRUE THEN
        CALL semel__require(FALSE, 'a name is 1 to 64 letters, digits, _, . or -');
    ELSEIF (LENGTH(p_key) BETWEEN 1 AND 255 AND CONVERT(p_key USING latin1) NOT REGEXP '[^ -~]') IS NOT TRUE THEN
        CALL semel__require(FALSE, 'a key is 1 to 255 printable ASCII characters');
    ELSEIF (LENGTH(p_caller) = 0) IS NOT TRUE THEN
        CALL semel__require_line(p_caller, 'a caller is up to 255 bytes of UTF-8 without control characters; use '''' for none, not NULL');
    END IF;
END //

-- Checks a name, a caller and a key, and gives their id. `p_kind` is what comes before the name in their scope.
CREATE PROCEDURE IF NOT EXISTS semel__id(
    p_kind VARBINARY(16), p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, OUT p_id BINARY(16)) SQL SECURITY INVOKER
BEGIN
    CALL semel__require_name(p_name, p_caller, p_key);
    SET p_id = UNHEX(CONCAT(
        LEFT(SHA2(CONCAT(x'0000000000000009', 'semel key', x'00000000000000', CHAR(LENGTH(p_key)), p_key), 256), 8),
        LEFT(SHA2(CONCAT(
            x'0000000000000008', 'semel id', x'00000000000000', CHAR(LENGTH(p_kind) + LENGTH(p_name)), p_kind, p_name,
            x'00000000000000', CHAR(LENGTH(p_caller)), p_caller, x'00000000000000', CHAR(LENGTH(p_key)), p_key), 256), 24)));
END //

DELIMITER ;
DELIMITER //

-- Turns the fields that an app gives into those that are stored: an object of strings, or NULL if there are none.
CREATE PROCEDURE IF NOT EXISTS semel__given_fields(INOUT p_fields LONGBLOB, p_is_message BOOLEAN) SQL SECURITY INVOKER
BEGIN
    DECLARE v_given, v_names, v_values, v_name, v_value, v_members LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
    DECLARE v_type VARBINARY(32);
    DECLARE v_place, v_count INT DEFAULT 0;

    CALL semel__require_json(p_fields, 'fields must be a JSON object');
    SET v_given = CONVERT(p_fields USING utf8mb4);
    SET v_type = JSON_TYPE(v_given);
    CALL semel__require(v_type IN ('OBJECT', 'NULL'), 'fields must be a JSON object');
    SET v_names = JSON_KEYS(v_given), v_values = JSON_EXTRACT(v_given, '$.*');
    CALL semel__require(
        COALESCE(JSON_LENGTH(v_names), 0) = COALESCE(JSON_LENGTH(v_values), 0), 'fields must have different names');
    WHILE v_place < JSON_LENGTH(v_names) DO
        SET v_name = JSON_UNQUOTE(JSON_EXTRACT(v_names, CONCAT('$[', v_place, ']'))),
            v_value = JSON_EXTRACT(v_values, CONCAT('$[', v_place, ']')), v_place = v_place + 1;
        SET v_type = JSON_TYPE(v_value), v_value = JSON_UNQUOTE(v_value);
        IF v_type <> 'NULL' THEN
            -- MySQL has already rounded a number that fits neither 64 bits nor a double.
            CALL semel__require(
                v_type NOT IN ('INTEGER', 'UNSIGNED INTEGER', 'DOUBLE') OR v_value REGEXP '^-?([0-9]{1,19}|[0-9.]{1,16})$',
                'a field''s number is too long to keep every digit; give it as a string');
            SET v_count = v_count + 1, v_members = CONCAT_WS(',', v_members, CONCAT(JSON_QUOTE(v_name), ':', JSON_QUOTE(v_value)));
            CALL semel__require(
                NOT p_is_message OR v_count <= 32 AND LENGTH(v_name) BETWEEN 1 AND 64 AND LENGTH(v_value) <= 512
                    AND v_type NOT IN ('OBJECT', 'ARRAY'),
                'fields are a JSON object of up to 32 strings or numbers, with names of 1 to 64 bytes and values of up to 512');
        END IF;
    END WHILE;
    SET p_fields = CONCAT('{', v_members, '}');
END //

-- Lets searches find a record or a claim by its stored fields.
CREATE PROCEDURE IF NOT EXISTS semel__index(p_id BINARY(16), p_made_at BIGINT, p_fields LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_names LONGTEXT CHARACTER SET utf8mb4 DEFAULT JSON_KEYS(CONVERT(p_fields USING utf8mb4));
    DECLARE v_values LONGTEXT CHARACTER SET utf8mb4 DEFAULT JSON_EXTRACT(CONVERT(p_fields USING utf8mb4), '$.*');
    DECLARE v_value LONGBLOB;
    DECLARE v_place INT DEFAULT 0;
    WHILE v_place < JSON_LENGTH(v_names) DO
        SET v_value = JSON_UNQUOTE(JSON_EXTRACT(v_values, CONCAT('$[', v_place, ']')));
        INSERT INTO semel_terms (id, place, made_at, name, term)
        VALUES (p_id, v_place, p_made_at,
                LEFT(CAST(JSON_UNQUOTE(JSON_EXTRACT(v_names, CONCAT('$[', v_place, ']'))) AS BINARY), 255),
                LEFT(WEIGHT_STRING(REGEXP_REPLACE(LEFT(CONVERT(v_value USING utf8mb4), 128), '[[:space:][:punct:]]', '')
            COLLATE utf8mb4_unicode_520_ci), 128));
        SET v_place = v_place + 1;
    END WHILE;
END //

DELIMITER ;

-- The clock is always UTC_TIMESTAMP, since NOW follows the session's time zone.
DELIMITER //

-- Gives what an app's own transaction needs of the ledger's time, from the mark that nodes keep in `semel_kv`. An app
-- has no monotonic clock, so where it is in doubt it stamps late and frees nothing.
--
-- `p_stamp` is the ledger's time for `p_wall`, and an expiry counts from `p_stamp - p_lag`. What is due at once is due
-- no later than `p_latest`. What expires by `p_expired_by` has expired.
CREATE PROCEDURE IF NOT EXISTS semel__clock(
    p_wall BIGINT, OUT p_stamp BIGINT, OUT p_lag BIGINT, OUT p_latest BIGINT, OUT p_expired_by BIGINT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_mark TEXT CHARACTER SET utf8mb4;
    DECLARE v_at, v_shown BIGINT;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    SELECT CONVERT(value USING utf8mb4) INTO v_mark FROM semel_kv WHERE `key` = 'clock';
    SET v_at = JSON_EXTRACT(v_mark, '$.at'), p_lag = COALESCE(JSON_EXTRACT(v_mark, '$.lag') + 0, 0),
        v_shown = p_wall + COALESCE(JSON_EXTRACT(v_mark, '$.offset') + 0, 0);
    SET p_stamp = IF(v_shown < v_at - 1000, GREATEST(p_wall, v_at + 15000), v_shown), p_latest = v_at + 15000,
        p_expired_by = IF(JSON_CONTAINS(v_mark, 'true', '$.is_watched'), LEAST(v_shown, v_at), v_shown) - p_lag;
END //

-- Gives how much of a stretch of the ledger's time lies in silences: gaps of more than eight days between claims.
-- With no monotonic clock, a silence cannot be told from a step forward, so it counts towards no expiry.
CREATE PROCEDURE IF NOT EXISTS semel__silence(p_since BIGINT, p_until BIGINT, OUT p_silence BIGINT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_longest BIGINT DEFAULT 8 * 24 * 60 * 60 * 1000;
    DECLARE v_next BIGINT;
    SET p_silence = 0;
    WHILE p_until > p_since + v_longest DO
        SELECT MAX(made_at) DIV 1000 INTO v_next FROM semel_claims
        WHERE made_at >= (p_since + 1) * 1000 AND made_at <= (p_since + v_longest) * 1000;
        IF v_next IS NULL THEN
            SELECT LEAST(COALESCE(MIN(made_at) DIV 1000, p_until), p_until) INTO v_next FROM semel_claims
            WHERE made_at >= (p_since + 1) * 1000;
            SET p_silence = p_silence + v_next - p_since;
        END IF;
        SET p_since = v_next;
    END WHILE;
END //

-- Says whether what was made at `p_made_at` has expired, where no node need be there to see the clock jump. Silences
-- before the mark are in the lag already.
CREATE PROCEDURE IF NOT EXISTS semel__has_expired(p_made_at BIGINT, p_expires_at BIGINT, OUT p_has_expired BOOLEAN)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_stamp, v_lag, v_latest, v_expired_by, v_silence BIGINT;
    CALL semel__clock(
        TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000, v_stamp, v_lag, v_latest, v_expired_by);
    IF p_expires_at <= v_expired_by THEN
        CALL semel__silence(GREATEST(p_made_at DIV 1000, COALESCE(v_latest - 15000, 0)), v_expired_by + v_lag, v_silence);
    END IF;
    SET p_has_expired = (p_expires_at + v_silence <= v_expired_by) IS TRUE;
END //

-- Moves the mark of a ledger that has no node up to the present. Silences go into the lag, and so does all the time
-- since the last node's mark.
CREATE PROCEDURE IF NOT EXISTS semel__keep_time(p_wall BIGINT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_mark TEXT CHARACTER SET utf8mb4;
    DECLARE v_stamp, v_lag, v_latest, v_expired_by, v_at, v_present, v_doubted_at, v_unproven BIGINT;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    CALL semel__clock(p_wall, v_stamp, v_lag, v_latest, v_expired_by);
    IF v_latest IS NULL THEN
        SELECT LEAST(COALESCE(MIN(made_at) DIV 1000, p_wall), p_wall) INTO v_at FROM semel_claims;
        INSERT INTO semel_kv VALUES ('clock', CONCAT('{"offset":0,"lag":0,"is_watched":false,"at":', v_at, '}'))
        ON DUPLICATE KEY UPDATE value = value;
    END IF;
    IF (v_stamp <= v_latest) IS NOT TRUE THEN
        SELECT CONVERT(value USING utf8mb4) INTO v_mark FROM semel_kv WHERE `key` = 'clock' FOR UPDATE SKIP LOCKED;
    END IF;
    SET v_at = JSON_EXTRACT(v_mark, '$.at'), v_lag = JSON_EXTRACT(v_mark, '$.lag'),
        v_present = p_wall + JSON_EXTRACT(v_mark, '$.offset'), v_doubted_at = JSON_EXTRACT(v_mark, '$.doubted_at');
    IF v_present > v_at + 15000 THEN
        CALL semel__silence(v_at, v_present, v_unproven);
        -- A step may soon be undone, so the mark passes a silence only 15 minutes after a sweep has first seen it.
        IF v_unproven = 0 OR v_present >= v_doubted_at + 900000 THEN
            IF JSON_CONTAINS(v_mark, 'true', '$.is_watched') THEN
                SET v_unproven = v_present - v_at;
            END IF;
            SET v_mark = JSON_MERGE_PATCH(v_mark, CONCAT(
                '{"doubted_at":null,"uptime":null,"is_watched":false,"at":', v_present, ',"unmeasured_until":', v_present,
                ',"lag":', v_lag + v_unproven, '}'));
        ELSEIF (v_present >= v_doubted_at) IS NOT TRUE THEN
            SET v_mark = JSON_SET(v_mark, '$.doubted_at', v_present);
        END IF;
        UPDATE semel_kv SET value = v_mark WHERE `key` = 'clock';
    END IF;
END //

DELIMITER ;

DELIMITER //

-- The caller holds the lock on the claim. Only one that has fields, or that a node has written, has rows in other tables.
CREATE PROCEDURE IF NOT EXISTS semel__remove_claim(p_id BINARY(16), p_has_more BOOLEAN) SQL SECURITY INVOKER
BEGIN
    DELETE FROM semel_claims WHERE id = p_id;
    DELETE FROM semel_unseen WHERE p_has_more AND id = p_id;
    DELETE FROM semel_terms WHERE p_has_more AND id = p_id;
    DELETE FROM semel_history WHERE p_has_more AND id = p_id;
END //

-- Raises the error for a claim that is not finished. A commit removes the savepoint that `semel_claim` leaves, which
-- tells a claim that this transaction made from one that its session committed earlier.
CREATE PROCEDURE IF NOT EXISTS semel__refuse_unfinished(p_open_in BIGINT UNSIGNED) SQL SECURITY INVOKER
BEGIN
    IF p_open_in = CONNECTION_ID() THEN
        BEGIN
            DECLARE EXIT HANDLER FOR 1305 BEGIN END;
            RELEASE SAVEPOINT semel_claimed;
            SAVEPOINT semel_claimed;
            SIGNAL SQLSTATE 'SE004' SET MYSQL_ERRNO = 25004,
                MESSAGE_TEXT = 'this transaction has claimed the key already, and has not finished it';
        END;
    END IF;
    SIGNAL SQLSTATE 'SE005' SET MYSQL_ERRNO = 25005,
        MESSAGE_TEXT = 'the key was committed without semel_finish, so its work may be done in part; a person must settle it';
END //

-- Checks the arguments of a claim. It turns `p_fields` into what is stored, and rounds `p_keep` to milliseconds.
CREATE PROCEDURE IF NOT EXISTS semel__check_claim(
    p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, INOUT p_fields LONGBLOB, INOUT p_keep LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_keep BIGINT;
    CALL semel__require_name(p_name, p_caller, p_key);
    IF p_keep IS NOT NULL THEN
        CALL semel__millis(p_keep, 'keep is a number of seconds, or NULL for ever', v_keep);
        CALL semel__require(v_keep > 0, 'keep must be above zero, or NULL for ever');
        -- No date is so far ahead.
        SET p_keep = IF(v_keep > 2e14, NULL, CONCAT(v_keep, 'e-3'));
    END IF;
    IF p_fields IS NOT NULL THEN
        CALL semel__given_fields(p_fields, FALSE);
    END IF;
END //

-- Gives the result of the claim that an insert has met. If that claim no longer holds its key, this removes it and
-- gives NULL.
CREATE PROCEDURE IF NOT EXISTS semel__meet_claim(p_id BINARY(16), p_print VARBINARY(255), OUT p_result LONGBLOB)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_print, v_state VARBINARY(255);
    DECLARE v_made_at, v_expires_at BIGINT;
    DECLARE v_open_in BIGINT UNSIGNED;
    DECLARE v_has_more, v_has_expired BOOLEAN;

    -- The failed insert has locked the row, and a locking read sees it whatever the transaction's snapshot.
    SELECT made_at, expires_at, open_in, fingerprint, state, fields IS NOT NULL OR value IS NOT NULL, COALESCE(result, 'null')
    INTO v_made_at, v_expires_at, v_open_in, v_print, v_state, v_has_more, p_result
    FROM semel_claims WHERE id = p_id LOCK IN SHARE MODE;
    IF v_open_in IS NOT NULL THEN
        CALL semel__refuse_unfinished(v_open_in);
    END IF;
    CALL semel__has_expired(v_made_at, v_expires_at, v_has_expired);
    -- A person may have found that the work of an unfinished claim was not done.
    IF v_has_expired OR v_state = 'not-done' THEN
        BEGIN
            DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(TRUE, NULL); RESIGNAL; END;
            SAVEPOINT semel_call;
            CALL semel__remove_claim(p_id, v_has_more);
            RELEASE SAVEPOINT semel_call;
        END;
        SET p_result = NULL;
    ELSEIF v_print <> p_print THEN
        SIGNAL SQLSTATE 'SE002' SET MYSQL_ERRNO = 25002,
            MESSAGE_TEXT = 'this key was used for a different request; a new request needs a new key';
    END IF;
END //

-- Each statement, variable and call of a procedure takes microseconds, and together they cost more than the rows do.
-- So `semel_claim` and `semel_finish` do a usual first claim themselves, and call others for all the rest.
CREATE PROCEDURE IF NOT EXISTS semel_claim(
    p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, p_request LONGBLOB, p_fields LONGBLOB, p_keep LONGBLOB)
SQL SECURITY INVOKER
claim: BEGIN
    DECLARE v_id BINARY(16) DEFAULT UNHEX(CONCAT(
        LEFT(SHA2(CONCAT(x'0000000000000009', 'semel key', x'00000000000000', CHAR(LENGTH(p_key)), p_key), 256), 8),
        LEFT(SHA2(CONCAT(
            x'0000000000000008', 'semel id', x'00000000000000', CHAR(LENGTH('once:') + LENGTH(p_name)), 'once:', p_name,
            x'00000000000000', CHAR(LENGTH(p_caller)), p_caller, x'00000000000000', CHAR(LENGTH(p_key)), p_key), 256), 24)));
    DECLARE v_turn VARCHAR(64) DEFAULT CONCAT('semel:', CRC32(DATABASE()), ':', HEX(v_id));
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(NULL, v_turn); RESIGNAL; END;

    -- What matches this pattern would pass the checks unchanged.
    IF (p_fields IS NULL AND CONVERT(CONCAT(p_name, '\n', p_caller, '\n', p_key, '\n', COALESCE(p_keep, 1), ';') USING latin1)
        REGEXP '^[A-Za-z0-9_.-]{1,64}\n[ -~]{0,255}\n[ -~]{1,255}\n[1-9][0-9]{0,9}([.]0*)?;$') IS NOT TRUE THEN
        CALL semel__check_claim(p_name, p_caller, p_key, p_fields, p_keep);
    END IF;
    BEGIN
        DECLARE EXIT HANDLER FOR 1305 SIGNAL SQLSTATE 'SE003' SET MYSQL_ERRNO = 25003,
            MESSAGE_TEXT = 'no transaction is open; put semel_claim, the work and semel_finish in one';
        SAVEPOINT semel_probe;
        RELEASE SAVEPOINT semel_probe;
    END;
    DO GET_LOCK(v_turn, 5);
    -- A plain read would start the transaction's snapshot, which would then lack the rows of whichever transaction this
    -- one waits for, here or in the work. So the ledger's time is left for `semel_finish` to read.
    claiming: LOOP
        BEGIN
            DECLARE EXIT HANDLER FOR 1062 BEGIN END;
            -- This waits for a transaction that holds the key, and takes over if that one rolls back.
            INSERT INTO semel_claims (id, made_at, revision, name, caller, `key`, fingerprint, fields, expires_at, open_in)
            VALUES (
                v_id, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), made_at, p_name, p_caller, p_key,
                CONCAT(x'01', UNHEX(SHA2(p_request, 256))), p_fields, made_at DIV 1000 + ROUND(p_keep * 1e3), CONNECTION_ID());
            LEAVE claiming;
        END;
        BEGIN
            DECLARE v_result LONGBLOB;
            CALL semel__meet_claim(v_id, CONCAT(x'01', UNHEX(SHA2(p_request, 256))), v_result);
            IF v_result IS NOT NULL THEN
                DO RELEASE_LOCK(v_turn);
                SELECT FALSE AS `first`, v_result AS result;
                LEAVE claim;
            END IF;
        END;
    END LOOP;
    DO RELEASE_LOCK(v_turn);
    SAVEPOINT semel_claimed;
    -- The result is NULL, and has the type that a duplicate's has.
    SELECT TRUE AS `first`, IF(FALSE, p_key, NULL) AS result;
END //

-- This is for a client that has checked the arguments and knows the id. It gives a row only to a duplicate.
CREATE PROCEDURE IF NOT EXISTS semel__claim_checked(
    p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, p_request LONGBLOB, p_fields LONGBLOB, p_keep DOUBLE, p_id BINARY(16))
SQL SECURITY INVOKER
claim: BEGIN
    DECLARE v_id BINARY(16) DEFAULT p_id;
    DECLARE v_turn VARCHAR(64) DEFAULT CONCAT('semel:', CRC32(DATABASE()), ':', HEX(v_id));
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(NULL, v_turn); RESIGNAL; END;

    BEGIN
        DECLARE EXIT HANDLER FOR 1305 SIGNAL SQLSTATE 'SE003' SET MYSQL_ERRNO = 25003,
            MESSAGE_TEXT = 'no transaction is open; put semel_claim, the work and semel_finish in one';
        SAVEPOINT semel_probe;
        RELEASE SAVEPOINT semel_probe;
    END;
    DO GET_LOCK(v_turn, 5);
    -- A plain read would start the transaction's snapshot, which would then lack the rows of whichever transaction this
    -- one waits for, here or in the work. So the ledger's time is left for `semel_finish` to read.
    claiming: LOOP
        BEGIN
            DECLARE EXIT HANDLER FOR 1062 BEGIN END;
            -- This waits for a transaction that holds the key, and takes over if that one rolls back.
            INSERT INTO semel_claims (id, made_at, revision, name, caller, `key`, fingerprint, fields, expires_at, open_in)
            VALUES (
                v_id, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), made_at, p_name, p_caller, p_key,
                CONCAT(x'01', UNHEX(SHA2(p_request, 256))), p_fields, made_at DIV 1000 + ROUND(p_keep * 1e3), CONNECTION_ID());
            LEAVE claiming;
        END;
        BEGIN
            DECLARE v_result LONGBLOB;
            CALL semel__meet_claim(v_id, CONCAT(x'01', UNHEX(SHA2(p_request, 256))), v_result);
            IF v_result IS NOT NULL THEN
                DO RELEASE_LOCK(v_turn);
                SELECT FALSE AS `first`, v_result AS result;
                LEAVE claim;
            END IF;
        END;
    END LOOP;
    DO RELEASE_LOCK(v_turn);
    SAVEPOINT semel_claimed;
END //

CREATE PROCEDURE IF NOT EXISTS semel__finish(p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, p_result LONGBLOB)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_wall BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
    DECLARE v_id BINARY(16);
    DECLARE v_fields LONGBLOB;
    DECLARE v_made_at, v_keep, v_stamp, v_lag, v_latest, v_expired_by BIGINT;
    DECLARE v_is_nested BOOLEAN;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(v_is_nested, NULL); RESIGNAL; END;

    CALL semel__id('once:', p_name, p_caller, p_key, v_id);
    IF p_result IS NOT NULL THEN
        CALL semel__require_json(p_result, 'a result must be JSON in UTF-8, nested at most 31 deep on MariaDB and 100 on MySQL');
    END IF;
    CALL semel__begin(v_is_nested);
    SELECT made_at, expires_at - made_at DIV 1000, fields INTO v_made_at, v_keep, v_fields
    FROM semel_claims FORCE INDEX (PRIMARY) WHERE id = v_id AND open_in = CONNECTION_ID() FOR UPDATE;
    IF v_made_at IS NULL THEN
        SIGNAL SQLSTATE 'SE004' SET MYSQL_ERRNO = 25004,
            MESSAGE_TEXT = 'this transaction has no unfinished claim on the key; a deadlock may have rolled it back';
    END IF;
    CALL semel__clock(v_wall DIV 1000, v_stamp, v_lag, v_latest, v_expired_by);
    -- The claim has the server's time. That stays if it is about the ledger's, which spares two indexes a change.
    IF v_made_at DIV 1000 NOT BETWEEN v_stamp - 1000 AND v_stamp THEN
        SET v_made_at = v_stamp * 1000 + v_wall MOD 1000;
    END IF;
    IF v_fields IS NOT NULL THEN
        INSERT INTO semel_unseen VALUES (v_id, v_made_at);
        CALL semel__index(v_id, v_made_at, v_fields);
    END IF;
    UPDATE semel_claims
    SET made_at = v_made_at, expires_at = v_stamp - v_lag + v_keep, result = COALESCE(p_result, 'null'), open_in = NULL,
        revision = revision + 1
    WHERE id = v_id;
    CALL semel__end(v_is_nested);
END //

-- It leaves what it has read of the clock in the session, so that a busy client can finish its next claims with one UPDATE.
CREATE PROCEDURE IF NOT EXISTS semel_finish(p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, p_result LONGBLOB)
SQL SECURITY INVOKER
finish: BEGIN
    DECLARE v_mark VARCHAR(1024) CHARACTER SET utf8mb4 DEFAULT '{"at":0,"offset":0,"lag":0}';
    BEGIN
        -- These are the errors of a result that is not JSON in UTF-8.
        DECLARE EXIT HANDLER FOR 1300, 1366, 1977, 3157, 3854 BEGIN END;
        DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
        SELECT value INTO v_mark FROM semel_kv WHERE `key` = 'clock';
        SET @semel_lag = JSON_EXTRACT(v_mark, '$.lag') + 0, @semel_read_in = DATABASE(),
            @semel_read_at = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)),
            @semel_from = IF(JSON_EXTRACT(v_mark, '$.offset') + 0 = 0, JSON_EXTRACT(v_mark, '$.at') - 1000, NULL);
        UPDATE semel_claims FORCE INDEX (PRIMARY)
        SET expires_at = expires_at - made_at DIV 1000 - @semel_lag + TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000,
            result = p_result, open_in = NULL, revision = revision + 1
        WHERE id = UNHEX(CONCAT(
        LEFT(SHA2(CONCAT(x'0000000000000009', 'semel key', x'00000000000000', CHAR(LENGTH(p_key)), p_key), 256), 8),
        LEFT(SHA2(CONCAT(
            x'0000000000000008', 'semel id', x'00000000000000', CHAR(LENGTH('once:') + LENGTH(p_name)), 'once:', p_name,
            x'00000000000000', CHAR(LENGTH(p_caller)), p_caller, x'00000000000000', CHAR(LENGTH(p_key)), p_key), 256), 24))) AND open_in + 0 = CONNECTION_ID() AND fields IS NULL
          AND TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) - made_at BETWEEN 0 AND 1000000 AND made_at DIV 1000 >= @semel_from
          AND TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) - @semel_read_at BETWEEN 0 AND 1000000 AND CAST(DATABASE() AS BINARY) = @semel_read_in
          AND CAST(CONVERT(p_result USING utf8mb4) AS BINARY) = p_result AND JSON_VALID(CONVERT(p_result USING utf8mb4));
        IF ROW_COUNT() = 1 THEN
            LEAVE finish;
        END IF;
    END;
    CALL semel__finish(p_name, p_caller, p_key, p_result);
END //

-- Frees a finished claim, and says whether there was one.
CREATE PROCEDURE IF NOT EXISTS semel_forget(p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_id BINARY(16);
    DECLARE v_state VARBINARY(16);
    DECLARE v_made_at, v_expires_at BIGINT;
    DECLARE v_open_in BIGINT UNSIGNED;
    DECLARE v_is_nested, v_has_more, v_has_expired BOOLEAN;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(v_is_nested, NULL); RESIGNAL; END;

    CALL semel__id('once:', p_name, p_caller, p_key, v_id);
    CALL semel__begin(v_is_nested);
    SELECT made_at, expires_at, open_in, state, fields IS NOT NULL OR value IS NOT NULL
    INTO v_made_at, v_expires_at, v_open_in, v_state, v_has_more
    FROM semel_claims WHERE id = v_id FOR UPDATE;
    IF v_open_in IS NOT NULL THEN
        CALL semel__refuse_unfinished(v_open_in);
    ELSEIF v_made_at IS NOT NULL THEN
        CALL semel__has_expired(v_made_at, v_expires_at, v_has_expired);
        CALL semel__remove_claim(v_id, v_has_more);
    END IF;
    CALL semel__end(v_is_nested);
    SELECT (v_has_expired OR v_state <=> 'not-done') IS FALSE AS forgotten;
END //

DELIMITER ;

DELIMITER //

CREATE PROCEDURE IF NOT EXISTS semel_bind(p_name LONGBLOB, p_value LONGBLOB, p_owner LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_turn VARCHAR(64);
    DECLARE v_is_nested BOOLEAN;
    DECLARE v_rule VARCHAR(128) DEFAULT 'a binding''s name, value and owner are each 1 to 255 bytes of UTF-8';
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(v_is_nested, v_turn); RESIGNAL; END;

    CALL semel__require(
        LEAST(LENGTH(p_name), LENGTH(p_value), LENGTH(p_owner)) > 0
        AND GREATEST(LENGTH(p_name), LENGTH(p_value), LENGTH(p_owner)) <= 255, v_rule);
    CALL semel__require_text(CONCAT_WS(' ', p_name, p_value, p_owner), v_rule);
    CALL semel__begin(v_is_nested);
    CALL semel__await_turn(UNHEX(LEFT(SHA2(CONCAT_WS(x'ff', p_name, p_value), 256), 32)), v_turn);
    BEGIN
        DECLARE EXIT HANDLER FOR 1062
            SELECT owner INTO p_owner FROM semel_bindings WHERE name = p_name AND value = p_value LOCK IN SHARE MODE;
        INSERT INTO semel_bindings (name, value, owner, bound_at)
        VALUES (p_name, p_value, p_owner, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000);
    END;
    DO RELEASE_LOCK(v_turn);
    CALL semel__end(v_is_nested);
    SELECT p_owner AS owner;
END //

CREATE PROCEDURE IF NOT EXISTS semel_unbind(p_name LONGBLOB, p_value LONGBLOB, p_owner LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DELETE FROM semel_bindings WHERE name = p_name AND value = p_value AND owner = p_owner;
    SELECT ROW_COUNT() > 0 AS freed;
END //

DELIMITER ;

DELIMITER //

-- The caller holds the lock on the record.
CREATE PROCEDURE IF NOT EXISTS semel__remove(p_id BINARY(16), p_seq BIGINT) SQL SECURITY INVOKER
BEGIN
    DELETE FROM semel_records WHERE id = p_id;
    DELETE FROM semel_history WHERE id = p_id;
    DELETE FROM semel_answers WHERE record = p_seq;
    DELETE FROM semel_payloads WHERE record = p_seq;
    DELETE FROM semel_terms WHERE id = p_id;
END //

-- Stages a message, which is a row with no value and its payload, unless the key has a message already.
-- `p_due_at` is NULL if the message is due `p_delay` from now.
CREATE PROCEDURE IF NOT EXISTS semel__enqueue(
    p_id BINARY(16), p_destination LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, p_print LONGBLOB, p_headers LONGBLOB,
    p_payload LONGBLOB, p_due_at BIGINT, p_delay BIGINT, p_fields LONGBLOB, p_group LONGBLOB, OUT p_is_new BOOLEAN)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_wall BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
    DECLARE v_stamp, v_lag, v_latest, v_expired_by, v_seq, v_made_at, v_expires_at BIGINT;
    DECLARE v_earlier_print VARBINARY(255);
    DECLARE v_has_expired BOOLEAN;

    CALL semel__clock(v_wall DIV 1000, v_stamp, v_lag, v_latest, v_expired_by);
    SET p_due_at = COALESCE(p_due_at, v_stamp + p_delay);
    staging: LOOP
        BEGIN
            DECLARE EXIT HANDLER FOR 1062 SET p_is_new = FALSE;
            SET v_made_at = v_stamp * 1000 + v_wall MOD 1000;
            INSERT INTO semel_records (
                id, made_at, revision, scope, caller, `key`, state, fingerprint, route, fields, destination, started_at,
                due_at, queued_at, group_name)
            VALUES (
                p_id, v_made_at, CONV(HEX(RANDOM_BYTES(7)), 16, 10), CONCAT('destination:', p_destination), p_caller, p_key,
                IF(p_group IS NULL, 'queued', 'waiting'), p_print, p_destination, p_fields, p_destination,
                LEAST(v_stamp, p_due_at), IF(p_due_at <= v_stamp AND v_latest < p_due_at, v_latest, p_due_at), p_due_at, p_group);
            SET p_is_new = TRUE;
            LEAVE staging;
        END;
        SELECT seq, fingerprint, made_at, expires_at INTO v_seq, v_earlier_print, v_made_at, v_expires_at
        FROM semel_records WHERE id = p_id LOCK IN SHARE MODE;
        CALL semel__has_expired(v_made_at, v_expires_at, v_has_expired);
        IF v_has_expired THEN
            CALL semel__remove(p_id, v_seq);
        ELSEIF v_earlier_print <> p_print THEN
            SIGNAL SQLSTATE 'SE002' SET MYSQL_ERRNO = 25002,
                MESSAGE_TEXT = 'this key was used for a different payload; a new message needs a new key';
        ELSE
            LEAVE staging;
        END IF;
    END LOOP;
    IF p_is_new THEN
        INSERT INTO semel_payloads (record, headers, body)
        VALUES (LAST_INSERT_ID(), CONCAT('content-type:application/json', x'0a', p_headers), p_payload);
        IF p_group IS NOT NULL THEN
            INSERT INTO semel_changed_groups (destination, group_name) VALUES (p_destination, p_group);
        END IF;
        IF p_fields IS NOT NULL THEN
            CALL semel__index(p_id, v_made_at, p_fields);
        END IF;
    END IF;
END //

CREATE PROCEDURE IF NOT EXISTS semel_send(
    p_destination LONGBLOB, p_key LONGBLOB, p_payload LONGBLOB, p_delay LONGBLOB, p_fields LONGBLOB, p_group LONGBLOB,
    p_traceparent LONGBLOB)
SQL SECURITY INVOKER
BEGIN
    -- The app may yet ask for the id of the row that it inserted last.
    DECLARE v_last_insert_id BIGINT UNSIGNED DEFAULT LAST_INSERT_ID();
    DECLARE v_id BINARY(16);
    DECLARE v_delay BIGINT DEFAULT 0;
    DECLARE v_headers VARBINARY(128) DEFAULT '';
    DECLARE v_turn VARCHAR(64);
    DECLARE v_is_nested, v_is_new BOOLEAN;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION
        BEGIN CALL semel__undo(v_is_nested, v_turn); DO LAST_INSERT_ID(v_last_insert_id); RESIGNAL; END;

    CALL semel__id('destination:', p_destination, '', p_key, v_id);
    CALL semel__require(LENGTH(p_payload) <= 10 * 1024 * 1024, 'a payload is at most 10 MiB, and not NULL');
    CALL semel__require_json(p_payload, 'a payload must be JSON in UTF-8, nested at most 31 deep on MariaDB and 100 on MySQL');
    IF p_delay IS NOT NULL THEN
        CALL semel__millis(p_delay, 'a delay is a number of seconds', v_delay);
        CALL semel__require(v_delay <= 3650 * 86400000, 'a delay is at most 3650 days');
    END IF;
    IF p_group IS NOT NULL THEN
        CALL semel__require_line(NULLIF(p_group, ''), 'a group is 1 to 255 bytes of UTF-8 without control characters');
    END IF;
    IF p_fields IS NOT NULL THEN
        CALL semel__given_fields(p_fields, TRUE);
    END IF;
    -- The trace comes from a client, so one that is not valid is passed over and fails no transaction.
    IF CONVERT(p_traceparent USING latin1) COLLATE latin1_bin
        REGEXP '^[ \t\r\n]*(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}[ \t\r\n]*$' THEN
        SET v_headers = CONCAT('traceparent:', SUBSTRING(p_traceparent, LOCATE('-', p_traceparent) - 2, 55), x'0a');
    END IF;

    CALL semel__begin(v_is_nested);
    CALL semel__await_turn(v_id, v_turn);
    CALL semel__enqueue(
        v_id, p_destination, '', p_key, CONCAT(x'01', UNHEX(SHA2(p_payload, 256))), v_headers, p_payload, NULL,
        GREATEST(v_delay, 0), p_fields, p_group, v_is_new);
    DO RELEASE_LOCK(v_turn), LAST_INSERT_ID(v_last_insert_id);
    CALL semel__end(v_is_nested);
    SELECT v_is_new AS `first`;
END //

DELIMITER ;

DELIMITER //

-- Locks a message, and gives its state as it is stored, or NULL if the key is free. A relay's claim is conditional on
-- the revision, so of that claim and a change under this lock only one is ever written.
CREATE PROCEDURE IF NOT EXISTS semel__lock_message(
    p_id BINARY(16), OUT p_state VARBINARY(16), OUT p_group VARBINARY(255), OUT p_was_rejected BOOLEAN) SQL SECURITY INVOKER
BEGIN
    DECLARE v_made_at, v_expires_at BIGINT;
    DECLARE v_has_expired BOOLEAN;
    DECLARE CONTINUE HANDLER FOR NOT FOUND BEGIN END;
    SELECT state, group_name, was_rejected, made_at, expires_at INTO p_state, p_group, p_was_rejected, v_made_at, v_expires_at
    FROM semel_records WHERE id = p_id FOR UPDATE;
    CALL semel__has_expired(v_made_at, v_expires_at, v_has_expired);
    IF v_has_expired THEN
        SET p_state = NULL;
    END IF;
END //

-- The message becomes void and due. A relay then closes its case and starts its retention.
CREATE PROCEDURE IF NOT EXISTS semel_cancel(p_destination LONGBLOB, p_key LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_last_insert_id BIGINT UNSIGNED DEFAULT LAST_INSERT_ID();
    DECLARE v_id BINARY(16);
    DECLARE v_state, v_group VARBINARY(255);
    DECLARE v_stamp, v_lag, v_latest, v_expired_by BIGINT;
    DECLARE v_is_nested, v_was_rejected, v_is_forgotten BOOLEAN;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(v_is_nested, NULL); RESIGNAL; END;

    CALL semel__id('destination:', p_destination, '', p_key, v_id);
    CALL semel__begin(v_is_nested);
    CALL semel__lock_message(v_id, v_state, v_group, v_was_rejected);
    -- After a restore, a message may have been sent although the ledger has no sign of it. The number is the latest
    -- time that there is.
    SELECT COUNT(*) > 0 INTO v_is_forgotten FROM semel_kv
    WHERE `key` = 'restore/pending' OR `key` = 'restore/until' AND value = '253402300799999';
    IF v_state IN ('waiting', 'queued', 'failed') AND NOT v_was_rejected AND NOT v_is_forgotten THEN
        CALL semel__clock(
            TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000, v_stamp, v_lag, v_latest, v_expired_by);
        SET v_state = 'void';
        UPDATE semel_records
        SET state = v_state, revision = CONV(HEX(RANDOM_BYTES(7)), 16, 10), due_at = IF(v_latest < v_stamp, v_latest, v_stamp),
            group_state = DEFAULT
        WHERE id = v_id;
        IF v_group <> '' THEN
            INSERT INTO semel_changed_groups (destination, group_name) VALUES (p_destination, v_group);
            DO LAST_INSERT_ID(v_last_insert_id);
        END IF;
    END IF;
    CALL semel__end(v_is_nested);
    SELECT CASE WHEN v_state = 'void' THEN 'cancelled' WHEN v_state IS NULL AND NOT v_is_forgotten THEN 'missing'
                ELSE 'too_late' END AS outcome;
END //

CREATE PROCEDURE IF NOT EXISTS semel_reschedule(p_destination LONGBLOB, p_key LONGBLOB, p_at LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_wall BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000;
    DECLARE v_id BINARY(16);
    DECLARE v_state, v_group VARBINARY(255);
    DECLARE v_due_at, v_stamp, v_lag, v_latest, v_expired_by BIGINT;
    DECLARE v_is_nested, v_was_rejected BOOLEAN;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(v_is_nested, NULL); RESIGNAL; END;

    CALL semel__id('destination:', p_destination, '', p_key, v_id);
    CALL semel__millis(p_at, 'a time is a number of seconds since 1970, and not NULL', v_due_at);
    CALL semel__require(v_due_at <= v_wall + 3650 * 86400000, 'a time is at most 3650 days ahead');
    CALL semel__begin(v_is_nested);
    CALL semel__lock_message(v_id, v_state, v_group, v_was_rejected);
    IF v_state IN ('waiting', 'queued') THEN
        CALL semel__clock(v_wall, v_stamp, v_lag, v_latest, v_expired_by);
        IF v_due_at <= v_stamp THEN
            SET v_due_at = IF(v_latest < v_stamp, v_latest, v_stamp);
        END IF;
        UPDATE semel_records SET due_at = v_due_at, queued_at = v_due_at, revision = CONV(HEX(RANDOM_BYTES(7)), 16, 10)
        WHERE id = v_id;
    END IF;
    CALL semel__end(v_is_nested);
    SELECT CASE WHEN v_state IN ('waiting', 'queued') THEN 'rescheduled' WHEN v_state IS NULL THEN 'missing'
                ELSE 'too_late' END AS outcome;
END //

DELIMITER ;

-- A sweep finds its rows without locking them, and then locks each by its primary key unless another transaction has
-- it. So it waits for no app, and holds up no key but those that it removes.
DELIMITER //

-- Removes up to `p_batch` responses that expire by `p_until`, with their payloads. With `p_settled_only`, it spares
-- those of records that do not expire. A response goes no later than its record.
CREATE PROCEDURE IF NOT EXISTS semel__sweep_bodies(p_batch INT, p_until BIGINT, p_settled_only BOOLEAN, OUT p_count INT)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_id BINARY(16);
    DECLARE v_seq BIGINT;
    DECLARE v_found CURSOR FOR
        (SELECT id FROM semel_records FORCE INDEX (by_lasting_body) WHERE lasting_body <= p_until AND NOT p_settled_only
         ORDER BY lasting_body LIMIT p_batch)
        UNION ALL
        (SELECT id FROM semel_records FORCE INDEX (by_expiry) WHERE settled_body <= p_until ORDER BY settled_body LIMIT p_batch);
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
    SET p_count = 0;
    OPEN v_found;
    WHILE p_count < p_batch DO
        FETCH v_found INTO v_id;
        SELECT MAX(seq) INTO v_seq FROM semel_records FORCE INDEX (PRIMARY)
        WHERE id = v_id AND (settled_body <= p_until OR lasting_body <= p_until AND NOT p_settled_only) FOR UPDATE SKIP LOCKED;
        IF v_seq IS NOT NULL THEN
            UPDATE semel_records SET kept_until = NULL, headers = NULL, body = NULL, settled_body = DEFAULT, lasting_body = DEFAULT
            WHERE id = v_id;
            DELETE FROM semel_answers WHERE record = v_seq;
            DELETE FROM semel_payloads WHERE record = v_seq;
            SET p_count = p_count + 1;
        END IF;
    END WHILE;
END //

CREATE PROCEDURE IF NOT EXISTS semel__sweep_records(p_batch INT, p_until BIGINT, OUT p_count INT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_id BINARY(16);
    DECLARE v_seq BIGINT;
    DECLARE v_found CURSOR FOR
        SELECT id FROM semel_records FORCE INDEX (by_expiry)
        WHERE settled_body IS NULL AND expires_at <= p_until ORDER BY expires_at LIMIT p_batch;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
    SET p_count = 0;
    OPEN v_found;
    LOOP
        FETCH v_found INTO v_id;
        SELECT MAX(seq) INTO v_seq FROM semel_records FORCE INDEX (PRIMARY)
        WHERE id = v_id AND expires_at <= p_until FOR UPDATE SKIP LOCKED;
        IF v_seq IS NOT NULL THEN
            CALL semel__remove(v_id, v_seq);
            SET p_count = p_count + 1;
        END IF;
    END LOOP;
END //

CREATE PROCEDURE IF NOT EXISTS semel__sweep_claims(p_batch INT, p_until BIGINT, OUT p_count INT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_id BINARY(16);
    DECLARE v_name, v_caller VARBINARY(255);
    DECLARE v_made_at, v_locked BIGINT;
    DECLARE v_has_more BOOLEAN;
    DECLARE v_found CURSOR FOR
        SELECT id, name, caller, made_at FROM semel_claims FORCE INDEX (by_expiry)
        WHERE open_in IS NULL AND expires_at <= p_until ORDER BY expires_at LIMIT p_batch;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
    SET p_count = 0;
    OPEN v_found;
    LOOP
        FETCH v_found INTO v_id, v_name, v_caller, v_made_at;
        SELECT COUNT(*), MAX(fields IS NOT NULL OR value IS NOT NULL) INTO v_locked, v_has_more
        FROM semel_claims FORCE INDEX (PRIMARY)
        WHERE id = v_id AND made_at = v_made_at AND expires_at <= p_until FOR UPDATE SKIP LOCKED;
        IF v_locked THEN
            CALL semel__remove_claim(v_id, v_has_more);
            SET p_count = p_count + 1, v_made_at = (v_made_at + 999) DIV 1000;
            -- A lookup must be able to tell a claim that was swept from one that was never made.
            IF v_caller = '' THEN
                INSERT INTO semel_kv VALUES (CONCAT('swept/once:', v_name), v_made_at)
                ON DUPLICATE KEY UPDATE value = GREATEST(CAST(value AS SIGNED), v_made_at);
            END IF;
        END IF;
    END LOOP;
END //

-- Takes a claim off the list of unseen claims, unless an app's transaction has its entry locked.
CREATE PROCEDURE IF NOT EXISTS semel__mark_seen(p_id BINARY(16), OUT p_count INT) SQL SECURITY INVOKER
BEGIN
    SELECT COUNT(*) INTO p_count FROM semel_unseen WHERE id = p_id FOR UPDATE SKIP LOCKED;
    DELETE FROM semel_unseen WHERE p_count > 0 AND id = p_id;
END //

CREATE PROCEDURE IF NOT EXISTS semel__sweep_unseen(p_batch INT, p_until BIGINT, OUT p_count INT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_id BINARY(16);
    DECLARE v_removed INT;
    DECLARE v_found CURSOR FOR SELECT id FROM semel_unseen WHERE made_at <= p_until * 1000 ORDER BY made_at LIMIT p_batch;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
    SET p_count = 0;
    OPEN v_found;
    LOOP
        FETCH v_found INTO v_id;
        CALL semel__mark_seen(v_id, v_removed);
        SET p_count = p_count + v_removed;
    END LOOP;
END //

CREATE PROCEDURE IF NOT EXISTS semel__sweep_cases(p_batch INT, p_until BIGINT, OUT p_count INT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_id BINARY(16);
    DECLARE v_locked INT;
    DECLARE v_found CURSOR FOR
        SELECT id FROM semel_cases FORCE INDEX (by_expiry) WHERE expires_at <= p_until ORDER BY expires_at LIMIT p_batch;
    DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
    SET p_count = 0;
    OPEN v_found;
    LOOP
        FETCH v_found INTO v_id;
        SELECT COUNT(*) INTO v_locked FROM semel_cases FORCE INDEX (PRIMARY)
        WHERE id = v_id AND expires_at <= p_until FOR UPDATE SKIP LOCKED;
        IF v_locked THEN
            DELETE FROM semel_cases WHERE id = v_id;
            DELETE FROM semel_notes WHERE case_id = v_id;
            SET p_count = p_count + 1;
        END IF;
    END LOOP;
END //

-- Removes up to `p_batch` of each kind of thing that has expired, and gives the largest count. `p_now` is the ledger's
-- time.
CREATE PROCEDURE IF NOT EXISTS semel__sweep_all(p_batch INT, p_now BIGINT, p_lag BIGINT, OUT p_most INT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_bodies, v_records, v_claims, v_unseen, v_cases INT;
    CALL semel__sweep_bodies(p_batch, p_now - p_lag, FALSE, v_bodies);
    CALL semel__sweep_records(p_batch, p_now - p_lag, v_records);
    CALL semel__sweep_claims(p_batch, p_now - p_lag, v_claims);
    CALL semel__sweep_unseen(p_batch, p_now - 86400000, v_unseen);
    CALL semel__sweep_cases(p_batch, p_now - p_lag, v_cases);
    SET p_most = GREATEST(v_bodies, v_records, v_claims, v_unseen, v_cases);
END //

-- This is the sweep of a ledger that has no node.
CREATE PROCEDURE IF NOT EXISTS semel_sweep(p_batch LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_wall BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000;
    DECLARE v_stamp, v_lag, v_latest, v_expired_by BIGINT;
    DECLARE v_most INT;
    DECLARE v_is_nested BOOLEAN;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(v_is_nested, NULL); RESIGNAL; END;

    SET p_batch = COALESCE(p_batch, 1000);
    CALL semel__require(
        LENGTH(p_batch) BETWEEN 1 AND 9 AND CONVERT(p_batch USING latin1) NOT REGEXP '[^0-9]', 'a batch is a whole number');
    CALL semel__in_transaction(v_is_nested);
    IF NOT v_is_nested THEN
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        START TRANSACTION;
    ELSE
        SAVEPOINT semel_call;
    END IF;
    CALL semel__keep_time(v_wall);
    CALL semel__clock(v_wall, v_stamp, v_lag, v_latest, v_expired_by);
    CALL semel__sweep_all(p_batch, LEAST(v_expired_by + v_lag, v_latest), v_lag, v_most);
    CALL semel__end(v_is_nested);
    SELECT v_most AS removed;
END //

DELIMITER ;

DELIMITER //

-- Every write checks this, since a setting can change while a node runs.
CREATE PROCEDURE IF NOT EXISTS semel__require_durable() SQL SECURITY INVOKER
BEGIN
    IF CONCAT(@@read_only) NOT IN ('0', 'OFF') THEN
        SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT = 'read_only is on, as on a replica; connect to the primary';
    END IF;
    IF @@innodb_flush_log_at_trx_commit NOT IN (1, 3) THEN
        SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT = 'innodb_flush_log_at_trx_commit is not 1, so a commit could be lost; set it to 1';
    END IF;
    IF @@log_bin AND @@sync_binlog <> 1 THEN
        SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT = 'sync_binlog is not 1, so a commit could be lost; set it to 1';
    END IF;
END //

-- Writes cases, notes, staged messages and entries of the key-value table.
CREATE PROCEDURE IF NOT EXISTS semel__apply(p_effects LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_left INT DEFAULT JSON_LENGTH(CONVERT(p_effects USING utf8mb4));
    DECLARE v_id, v_subject BINARY(16);
    DECLARE v_kind, v_cause, v_destination, v_report_to, v_person, v_party, v_caller, v_key, v_text LONGBLOB;
    DECLARE v_at, v_expires_at, v_count BIGINT;
    DECLARE v_effects CURSOR FOR
        SELECT kind, UNHEX(id), UNHEX(subject), cause, destination, report_to, person, party, caller, `key`, text, at, expires_at
        FROM JSON_TABLE(CONVERT(p_effects USING utf8mb4), '$[*]' COLUMNS (
            kind        VARCHAR(16) PATH '$.kind',
            id          VARCHAR(32) PATH '$.id',
            subject     VARCHAR(32) PATH '$.subject',
            cause       VARCHAR(32) PATH '$.cause',
            destination LONGTEXT CHARACTER SET utf8mb4 PATH '$.destination',
            report_to   LONGTEXT CHARACTER SET utf8mb4 PATH '$.report_to',
            person      LONGTEXT CHARACTER SET utf8mb4 PATH '$.person',
            party       VARCHAR(32) PATH '$.party',
            caller      LONGTEXT CHARACTER SET utf8mb4 PATH '$.caller',
            `key`       LONGTEXT CHARACTER SET utf8mb4 PATH '$.key',
            text        LONGTEXT CHARACTER SET utf8mb4 PATH '$.text',
            at          BIGINT PATH '$.at',
            expires_at  BIGINT PATH '$.expires_at')) effects;
    OPEN v_effects;
    WHILE v_left > 0 DO
        FETCH v_effects INTO
            v_kind, v_id, v_subject, v_cause, v_destination, v_report_to, v_person, v_party, v_caller, v_key, v_text, v_at, v_expires_at;
        CASE v_kind
        WHEN 'open' THEN
            INSERT INTO semel_cases (id, cause, record, destination, report_to, opened_at, opened_by, summary)
            VALUES (v_id, v_cause, v_subject, v_destination, v_report_to, v_at, v_person, v_text)
            ON DUPLICATE KEY UPDATE id = id;
        WHEN 'close' THEN
            UPDATE semel_cases SET closed_at = v_at, closed_by = v_person, resolution = v_text, expires_at = v_expires_at
            WHERE id = v_id AND closed_at IS NULL;
        WHEN 'note' THEN
            SELECT COUNT(*) INTO v_count FROM semel_cases WHERE id = v_subject FOR UPDATE;
            IF v_count > 0 THEN
                INSERT INTO semel_notes (case_id, id, at, person, party, text)
                VALUES (v_subject, v_id, v_at, v_person, v_party, v_text) ON DUPLICATE KEY UPDATE id = id;
            END IF;
        WHEN 'stage' THEN
            CALL semel__enqueue(v_id, v_destination, v_caller, v_key, NULL, '', v_text, v_at, 0, NULL, NULL, v_count);
        WHEN 'seen' THEN
            CALL semel__mark_seen(v_id, v_count);
        WHEN 'put' THEN
            INSERT INTO semel_kv VALUES (v_key, v_text) ON DUPLICATE KEY UPDATE value = v_text;
        WHEN 'delete' THEN
            DELETE FROM semel_kv WHERE `key` = v_key;
        END CASE;
        SET v_left = v_left - 1;
    END WHILE;
END //

-- Applies the effects if each key of `p_expected`, a sorted list, has its value, or has no entry if it is given none.
CREATE PROCEDURE IF NOT EXISTS semel__transact(p_expected LONGBLOB, p_effects LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_left INT DEFAULT JSON_LENGTH(CONVERT(p_expected USING utf8mb4));
    DECLARE v_key, v_value LONGBLOB;
    DECLARE v_holds BOOLEAN DEFAULT TRUE;
    DECLARE v_expected CURSOR FOR
        SELECT `key`, value FROM JSON_TABLE(CONVERT(p_expected USING utf8mb4), '$[*]' COLUMNS (
            `key` LONGTEXT CHARACTER SET utf8mb4 PATH '$.key',
            value LONGTEXT CHARACTER SET utf8mb4 PATH '$.value')) expected;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;

    CALL semel__require_durable();
    START TRANSACTION;
    IF v_left > 0 THEN
        OPEN v_expected;
    END IF;
    WHILE v_left > 0 AND v_holds DO
        FETCH v_expected INTO v_key, v_value;
        IF v_value IS NULL THEN
            -- An absent entry has no row to lock. One that is made and removed stays locked until the commit.
            INSERT INTO semel_kv VALUES (v_key, NULL) ON DUPLICATE KEY UPDATE value = value;
            DELETE FROM semel_kv WHERE `key` = v_key AND value IS NULL;
            SET v_holds = ROW_COUNT();
        ELSE
            SELECT COUNT(*) INTO v_holds FROM semel_kv WHERE `key` = v_key AND value = v_value FOR UPDATE;
        END IF;
        SET v_left = v_left - 1;
    END WHILE;
    IF v_holds THEN
        CALL semel__apply(p_effects);
    END IF;
    COMMIT;
    SELECT v_holds AS count;
END //

CREATE PROCEDURE IF NOT EXISTS semel__sweep(p_batch INT, p_offset BIGINT, p_checked_at BIGINT, p_lag BIGINT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_now BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000 + p_offset;
    DECLARE v_most INT;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL semel__require_durable();
    START TRANSACTION;
    CALL semel__sweep_all(p_batch, LEAST(v_now, p_checked_at), p_lag, v_most);
    COMMIT;
    SELECT v_most AS count;
END //

CREATE PROCEDURE IF NOT EXISTS semel__drop_bodies(p_batch INT, p_until BIGINT) SQL SECURITY INVOKER
BEGIN
    DECLARE v_count INT;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;
    CALL semel__require_durable();
    START TRANSACTION;
    CALL semel__sweep_bodies(p_batch, p_until, TRUE, v_count);
    COMMIT;
    SELECT v_count AS count;
END //

DELIMITER ;

DELIMITER //

-- Releases the first waiting message of each changed group that has no released one under way, and gives how many
-- entries have left the list. Whatever changes a group lists it in the same commit, so no change is missed.
CREATE PROCEDURE IF NOT EXISTS semel__release(p_destination VARBINARY(255), p_stops_at_unread BOOLEAN, p_most INT, p_now BIGINT)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_entry, v_first_unread, v_seq, v_count BIGINT;
    DECLARE v_group VARBINARY(255);
    DECLARE v_id BINARY(16);
    DECLARE v_has_head, v_is_cleared BOOLEAN;
    DECLARE v_entries CURSOR FOR
        SELECT seq, group_name FROM semel_changed_groups FORCE INDEX (by_group)
        WHERE destination = p_destination ORDER BY group_name LIMIT p_most;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;

    CALL semel__require_durable();
    START TRANSACTION;
    INSERT INTO semel_kv VALUES (CONCAT('release/', p_destination), '') ON DUPLICATE KEY UPDATE value = '';
    SET v_count = 0;
    BEGIN
        DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
        OPEN v_entries;
        LOOP
            FETCH v_entries INTO v_entry, v_group;
            -- One statement looks at the group and at the unread messages, so that it sees both at one moment.
            SELECT
                EXISTS (SELECT 1 FROM semel_records FORCE INDEX (by_group) WHERE destination = p_destination
                        AND group_name = v_group AND group_state IN ('queued', 'running', 'accepted', 'unknown', 'failed')),
                (SELECT id FROM semel_records FORCE INDEX (by_group) WHERE destination = p_destination
                 AND group_name = v_group AND group_state = 'waiting' ORDER BY seq LIMIT 1),
                (SELECT MIN(seq) FROM semel_records FORCE INDEX (by_group) WHERE destination = p_destination
                 AND group_name IS NULL AND group_state = 'queued')
            INTO v_has_head, v_id, v_first_unread;
            SET v_is_cleared = v_has_head OR v_id IS NULL;
            IF NOT v_is_cleared THEN
                -- An app that is cancelling or moving a message has its row locked.
                SELECT MAX(seq) INTO v_seq FROM semel_records FORCE INDEX (PRIMARY)
                WHERE id = v_id AND state = 'waiting' FOR UPDATE SKIP LOCKED;
                SET v_is_cleared = v_seq IS NOT NULL AND (p_stops_at_unread AND v_seq > v_first_unread) IS NOT TRUE;
                UPDATE semel_records
                SET state = 'queued', due_at = GREATEST(due_at, p_now), revision = CONV(HEX(RANDOM_BYTES(7)), 16, 10),
                    group_state = DEFAULT
                WHERE v_is_cleared AND id = v_id;
            END IF;
            DELETE FROM semel_changed_groups WHERE v_is_cleared AND seq = v_entry;
            SET v_count = v_count + v_is_cleared;
        END LOOP;
    END;
    COMMIT;
    SELECT v_count AS count;
END //

DELIMITER ;

DELIMITER //

-- Says whether an open transaction has made or locked the record with this id, as an app does with a message that it
-- hands over, cancels or moves. If none has, a record that exists is now locked.
CREATE PROCEDURE IF NOT EXISTS semel__is_held(p_id BINARY(16), OUT p_is_held BOOLEAN) SQL SECURITY INVOKER
BEGIN
    DECLARE v_count INT;
    DECLARE v_is_open BOOLEAN;
    DECLARE EXIT HANDLER FOR 1205, 3572 BEGIN
        -- With innodb_rollback_on_timeout, MariaDB has rolled back the whole batch.
        CALL semel__in_transaction(v_is_open);
        IF NOT v_is_open THEN
            SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT = 'innodb_rollback_on_timeout is on; turn it off';
        END IF;
        SET p_is_held = TRUE;
    END;
    SET p_is_held = FALSE;
    -- Each server has its own way not to wait in a procedure, and passes over the other's.
    /*M! SET STATEMENT innodb_lock_wait_timeout = 0 FOR */
    SELECT COUNT(*) INTO v_count FROM semel_records FORCE INDEX (PRIMARY) WHERE id = p_id FOR UPDATE /*!80000 NOWAIT */;
END //

CREATE PROCEDURE IF NOT EXISTS semel__add_steps(p_id BINARY(16), p_steps LONGBLOB) SQL SECURITY INVOKER
BEGIN
    INSERT INTO semel_history (id, step, at, kind, state, person, detail)
    SELECT p_id, step, at, kind, state, person, detail FROM JSON_TABLE(CONVERT(p_steps USING utf8mb4), '$[*]' COLUMNS (
        step   BIGINT PATH '$.step',
        at     BIGINT PATH '$.at',
        kind   VARCHAR(32) PATH '$.kind',
        state  VARCHAR(16) PATH '$.state',
        person LONGTEXT CHARACTER SET utf8mb4 PATH '$.person',
        detail LONGTEXT CHARACTER SET utf8mb4 PATH '$.detail')) steps;
    IF JSON_CONTAINS(CONVERT(p_steps USING utf8mb4), '{"state": "rejected"}') THEN
        UPDATE semel_records SET was_rejected = TRUE WHERE id = p_id;
    END IF;
END //

-- Removes a record's response and the words of its history and cases, and replaces its payload if one is given.
CREATE PROCEDURE IF NOT EXISTS semel__erase_words(p_id BINARY(16), p_seq BIGINT, p_payload LONGBLOB) SQL SECURITY INVOKER
BEGIN
    -- The response's expiry stays, since it is the payload's too.
    UPDATE semel_records SET headers = NULL, body = NULL WHERE id = p_id;
    DELETE FROM semel_answers WHERE record = p_seq;
    UPDATE semel_payloads SET body = p_payload WHERE record = p_seq AND p_payload IS NOT NULL;
    UPDATE semel_history SET detail = 'erased' WHERE id = p_id;
    DELETE n FROM semel_cases c STRAIGHT_JOIN semel_notes n ON n.case_id = c.id WHERE c.record = p_id;
    UPDATE semel_cases FORCE INDEX (by_record) SET summary = 'Erased', resolution = 'Erased' WHERE record = p_id;
END //

-- Writes a claim, whose lock the caller holds. An unknown claim is one that was committed unfinished. Once that is
-- settled it is kept for at least as long as the app asked, or if it was not done, its key is free.
CREATE PROCEDURE IF NOT EXISTS semel__write_claim(
    p_id BINARY(16), p_revision BIGINT, p_state LONGBLOB, p_fields LONGBLOB, p_expires_at BIGINT, p_value LONGBLOB,
    p_result LONGBLOB) SQL SECURITY INVOKER
BEGIN
    IF p_state = 'unknown' THEN
        UPDATE semel_claims SET revision = p_revision, state = p_state, fields = p_fields, value = p_value, open_in = 0
        WHERE id = p_id;
    ELSE
        UPDATE semel_claims
        SET revision = p_revision, state = p_state, fields = p_fields, value = p_value,
            expires_at = IF(p_state = 'not-done', p_expires_at, GREATEST(expires_at, p_expires_at)),
            result = COALESCE(p_result, result, 'null'), open_in = NULL
        WHERE id = p_id;
    END IF;
END //

-- Makes each write whose record is still as it was read. It decides nothing, and the writes are sorted by id, so that
-- no two batches deadlock.
--
-- A write with no `was` makes a record, and the `seq` 0 stands for a claim. `p_bodies` has the headers and the body of
-- each write in turn. The result lists each write's `seq`, or null if it was not made. `held` counts those that were
-- passed over because another transaction has their row, for which the rest of the batch must not wait.
CREATE PROCEDURE IF NOT EXISTS semel__write(p_writes LONGBLOB, p_count INT, p_bodies LONGBLOB, p_offset BIGINT, p_lag BIGINT)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_began_at BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
    DECLARE v_proven BIGINT DEFAULT v_began_at DIV 1000 + p_offset - p_lag;
    DECLARE v_id BINARY(16);
    DECLARE v_seq, v_was, v_revision, v_started_at, v_due_at, v_expires_at, v_queued_at, v_until, v_made_at BIGINT;
    DECLARE v_from, v_headers_length, v_body_length BIGINT;
    DECLARE v_scope, v_caller, v_key, v_state, v_fingerprint, v_route, v_fields, v_destination, v_value, v_group LONGBLOB;
    DECLARE v_action, v_headers, v_body, v_steps, v_effects, v_seqs LONGBLOB;
    DECLARE v_changes_group, v_has_new_terms, v_is_made, v_is_held BOOLEAN;
    DECLARE v_held INT DEFAULT 0;
    DECLARE v_writes CURSOR FOR
        SELECT UNHEX(id), seq, was, revision, scope, caller, `key`, state, UNHEX(fingerprint), route, fields, destination,
               started_at, due_at, expires_at, queued_at, value, group_name, changes_group, has_new_terms, action, kept_until,
               body_from, headers_length, body_length, steps, effects
        FROM JSON_TABLE(CONVERT(p_writes USING utf8mb4), '$[*]' COLUMNS (
            id             VARCHAR(32) PATH '$.id',
            seq            BIGINT PATH '$.seq',
            was            BIGINT PATH '$.was',
            revision       BIGINT PATH '$.revision',
            scope          LONGTEXT CHARACTER SET utf8mb4 PATH '$.scope',
            caller         LONGTEXT CHARACTER SET utf8mb4 PATH '$.caller',
            `key`          LONGTEXT CHARACTER SET utf8mb4 PATH '$.key',
            state          VARCHAR(16) PATH '$.state',
            fingerprint    VARCHAR(510) PATH '$.fingerprint',
            route          LONGTEXT CHARACTER SET utf8mb4 PATH '$.route',
            fields         LONGTEXT CHARACTER SET utf8mb4 PATH '$.fields',
            destination    LONGTEXT CHARACTER SET utf8mb4 PATH '$.destination',
            started_at     BIGINT PATH '$.started_at',
            due_at         BIGINT PATH '$.due_at',
            expires_at     BIGINT PATH '$.expires_at',
            queued_at      BIGINT PATH '$.queued_at',
            value          LONGTEXT CHARACTER SET utf8mb4 PATH '$.value',
            group_name     LONGTEXT CHARACTER SET utf8mb4 PATH '$.group_name',
            changes_group  INT EXISTS PATH '$.changes_group',
            has_new_terms  INT EXISTS PATH '$.has_new_terms',
            action         VARCHAR(16) PATH '$.action',
            kept_until     BIGINT PATH '$.kept_until',
            body_from      BIGINT PATH '$.body_from',
            headers_length BIGINT PATH '$.headers_length',
            body_length    BIGINT PATH '$.body_length',
            steps          LONGTEXT CHARACTER SET utf8mb4 PATH '$.steps',
            effects        LONGTEXT CHARACTER SET utf8mb4 PATH '$.effects')) writes;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;

    CALL semel__require_durable();
    START TRANSACTION;
    OPEN v_writes;
    WHILE p_count > 0 DO
        FETCH v_writes INTO
            v_id, v_seq, v_was, v_revision, v_scope, v_caller, v_key, v_state, v_fingerprint, v_route, v_fields, v_destination,
            v_started_at, v_due_at, v_expires_at, v_queued_at, v_value, v_group, v_changes_group, v_has_new_terms, v_action,
            v_until, v_from, v_headers_length, v_body_length, v_steps, v_effects;
        SET p_count = p_count - 1, v_is_made = FALSE, v_is_held = FALSE;
        IF v_destination <> '' THEN
            CALL semel__is_held(v_id, v_is_held);
        END IF;

        IF v_is_held THEN
            SET v_held = v_held + 1;
        ELSEIF v_was IS NULL THEN
            BEGIN
                DECLARE EXIT HANDLER FOR 1062 BEGIN END;
                SET v_made_at = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + p_offset * 1000;
                INSERT INTO semel_records (
                    id, made_at, revision, scope, caller, `key`, state, fingerprint, route, fields, destination, started_at,
                    due_at, expires_at, queued_at, value, group_name, kept_until)
                VALUES (
                    v_id, v_made_at, v_revision, v_scope, v_caller, v_key, v_state, v_fingerprint, v_route, v_fields,
                    v_destination, v_started_at, v_due_at, v_expires_at, v_queued_at, v_value, v_group,
                    IF(v_action = 'response', v_until, NULL));
                SET v_is_made = TRUE, v_seq = LAST_INSERT_ID();
            END;
        ELSEIF v_seq <> 0 THEN
            UPDATE semel_records
            SET revision = v_revision, state = v_state, fingerprint = v_fingerprint, route = v_route, fields = v_fields,
                destination = v_destination, started_at = v_started_at, due_at = v_due_at, expires_at = v_expires_at,
                queued_at = v_queued_at, value = v_value, group_name = v_group,
                headers = IF(v_action IN ('response', 'payload'), NULL, headers),
                body = IF(v_action IN ('response', 'payload'), NULL, body),
                kept_until = CASE
                    WHEN v_action IN ('response', 'payload') THEN v_until
                    WHEN v_action = 'retime' AND kept_until IS NOT NULL THEN v_until
                    WHEN v_action = 'extend' AND kept_until > v_proven THEN GREATEST(kept_until, v_until)
                    ELSE kept_until END,
                settled_body = DEFAULT, lasting_body = DEFAULT, group_state = DEFAULT
            WHERE id = v_id AND revision = v_was;
            SET v_is_made = ROW_COUNT();
            IF v_is_made AND v_has_new_terms THEN
                SELECT made_at INTO v_made_at FROM semel_records WHERE id = v_id;
            END IF;
        ELSE
            -- An app's transaction that has met the claim as a duplicate has it locked.
            SELECT COUNT(*), MAX(made_at) INTO v_is_made, v_made_at FROM semel_claims FORCE INDEX (PRIMARY)
            WHERE id = v_id AND revision = v_was FOR UPDATE SKIP LOCKED;
            SET v_held = v_held + (NOT v_is_made);
        END IF;

        IF v_is_made THEN
            -- For each run of any statement but `SET`, MariaDB spells out the whole value of each variable that it
            -- names. So no other may name `p_bodies`, or a batch would take time by the square of its size.
            SET v_headers = SUBSTRING(p_bodies, v_from, v_headers_length),
                v_body = SUBSTRING(p_bodies, v_from + v_headers_length, v_body_length);
            IF v_has_new_terms THEN
                IF v_was IS NOT NULL THEN
                    DELETE FROM semel_terms WHERE id = v_id;
                END IF;
                CALL semel__index(v_id, v_made_at, v_fields);
            END IF;
            IF v_changes_group THEN
                INSERT INTO semel_changed_groups (destination, group_name) VALUES (v_destination, v_group);
            END IF;
            IF v_seq = 0 AND v_action = 'remove' THEN
                CALL semel__remove_claim(v_id, TRUE);
            ELSEIF v_seq = 0 THEN
                CALL semel__write_claim(
                    v_id, v_revision, v_state, v_fields, v_expires_at, v_value, IF(v_action = 'erase', v_body, NULL));
            ELSEIF v_action = 'response' AND v_from IS NULL THEN
                DELETE FROM semel_answers WHERE record = v_seq;
            ELSEIF v_action = 'response' THEN
                REPLACE INTO semel_answers (record, headers, body) VALUES (v_seq, v_headers, v_body);
            ELSEIF v_action = 'payload' THEN
                IF v_was IS NOT NULL THEN
                    DELETE FROM semel_answers WHERE record = v_seq;
                    DELETE FROM semel_payloads WHERE record = v_seq;
                END IF;
                INSERT INTO semel_payloads (record, headers, body) VALUES (v_seq, v_headers, v_body);
            ELSEIF v_action = 'remove' THEN
                CALL semel__remove(v_id, v_seq);
            END IF;
            IF v_action = 'erase' THEN
                CALL semel__erase_words(v_id, v_seq, v_body);
            END IF;
            IF v_steps IS NOT NULL THEN
                CALL semel__add_steps(v_id, v_steps);
            END IF;
            IF v_effects IS NOT NULL THEN
                CALL semel__apply(v_effects);
            END IF;
        END IF;
        SET v_seqs = CONCAT_WS(',', v_seqs, IF(v_is_made, v_seq, 'null'));
    END WHILE;
    COMMIT;
    SELECT v_began_at DIV 1000 AS now, CONCAT('[', v_seqs, ']') AS seqs, v_held AS held;
END //

DELIMITER ;

-- These serve the script that commits a batch of plain writes.
DELIMITER //

-- The upsert has left 0 as the last id if it refuses the batch. The rollback comes before the error, so that no lock
-- outlasts the round trip.
CREATE PROCEDURE IF NOT EXISTS semel__check_upsert() SQL SECURITY INVOKER
BEGIN
    IF LAST_INSERT_ID() = 0 THEN
        ROLLBACK;
        SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1020, MESSAGE_TEXT = 'a record has changed since it was read';
    END IF;
END //

-- Each item of `p_fields` has a record's id in hexadecimal, and the place, the name and the value of one of its fields.
CREATE PROCEDURE IF NOT EXISTS semel__index_all(p_fields LONGBLOB) SQL SECURITY INVOKER
BEGIN
    INSERT INTO semel_terms (id, place, made_at, name, term)
    SELECT r.id, f.place, r.made_at, LEFT(CAST(f.name AS BINARY), 255), LEFT(WEIGHT_STRING(REGEXP_REPLACE(LEFT(CONVERT(v_value USING utf8mb4), 128), '[[:space:][:punct:]]', '')
            COLLATE utf8mb4_unicode_520_ci), 128)
    FROM JSON_TABLE(CONVERT(p_fields USING utf8mb4), '$[*]' COLUMNS (
        id      VARCHAR(32) PATH '$[0]',
        place   INT PATH '$[1]',
        name    LONGTEXT CHARACTER SET utf8mb4 PATH '$[2]',
        v_value LONGTEXT CHARACTER SET utf8mb4 PATH '$[3]')) f
    STRAIGHT_JOIN semel_records r FORCE INDEX (PRIMARY) ON r.id = UNHEX(f.id);
END //

DELIMITER ;

-- This row comes last, so that a schema that was left half made is not taken for a whole one.
INSERT INTO semel_schema_version VALUES (1, 2, 2, '0.2.0') ON DUPLICATE KEY UPDATE id = id;
SET sql_mode = @semel_sql_mode;
