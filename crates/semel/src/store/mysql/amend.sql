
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
