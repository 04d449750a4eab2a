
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
