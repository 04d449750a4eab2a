
DELIMITER //

-- Every write checks this, since a setting can change while a node runs.
CREATE PROCEDURE IF NOT EXISTS semel__require_durable() SQL SECURITY INVOKER
BEGIN
    {refuse each unsafe setting}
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
