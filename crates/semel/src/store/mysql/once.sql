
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
    DECLARE v_id BINARY(16) DEFAULT {id of the claim};
    DECLARE v_turn VARCHAR(64) DEFAULT CONCAT('semel:', CRC32(DATABASE()), ':', HEX(v_id));
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(NULL, v_turn); RESIGNAL; END;

    -- What matches this pattern would pass the checks unchanged.
    IF (p_fields IS NULL AND CONVERT(CONCAT(p_name, '\n', p_caller, '\n', p_key, '\n', COALESCE(p_keep, 1), ';') USING latin1)
        REGEXP '^[A-Za-z0-9_.-]{1,64}\n[ -~]{0,255}\n[ -~]{1,255}\n[1-9][0-9]{0,9}([.]0*)?;$') IS NOT TRUE THEN
        CALL semel__check_claim(p_name, p_caller, p_key, p_fields, p_keep);
    END IF;
    {claim the key}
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

    {claim the key}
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
        {finish a usual claim}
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
