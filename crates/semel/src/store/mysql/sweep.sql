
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
