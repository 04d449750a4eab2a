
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
