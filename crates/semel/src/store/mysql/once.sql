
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
            SIGNAL SQLSTATE 'SE004' SET MYSQL_ERRNO = 45004,
                MESSAGE_TEXT = 'this transaction has claimed the key already, and has not finished it';
        END;
    END IF;
    SIGNAL SQLSTATE 'SE005' SET MYSQL_ERRNO = 45005,
        MESSAGE_TEXT = 'the key was committed without semel_finish, so its work may be done in part; a person must settle it';
END //

CREATE PROCEDURE IF NOT EXISTS semel_claim(
    p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, p_request LONGBLOB, p_fields LONGBLOB, p_keep LONGBLOB)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_id BINARY(16);
    DECLARE v_print, v_earlier_print, v_state VARBINARY(255);
    DECLARE v_result LONGBLOB;
    DECLARE v_turn VARCHAR(64);
    DECLARE v_keep, v_wall, v_made_at, v_expires_at BIGINT;
    DECLARE v_open_in BIGINT UNSIGNED;
    DECLARE v_is_nested, v_is_first, v_has_more, v_has_expired BOOLEAN;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(v_is_nested, v_turn); RESIGNAL; END;

    CALL semel__id('once:', p_name, p_caller, p_key, v_id);
    IF p_keep IS NOT NULL THEN
        CALL semel__millis(p_keep, 'keep is a number of seconds, or NULL for ever', v_keep);
        IF v_keep <= 0 THEN
            CALL semel__require(FALSE, 'keep must be above zero, or NULL for ever');
        ELSEIF v_keep > 2e14 THEN
            -- No date is so far ahead.
            SET v_keep = NULL;
        END IF;
    END IF;
    IF p_fields IS NOT NULL THEN
        CALL semel__given_fields(p_fields, FALSE);
    END IF;
    SET v_print = CONCAT(x'01', UNHEX(SHA2(p_request, 256)));

    CALL semel__begin(v_is_nested);
    IF NOT v_is_nested THEN
        SIGNAL SQLSTATE 'SE003' SET MYSQL_ERRNO = 45003,
            MESSAGE_TEXT = 'no transaction is open; put semel_claim, the work and semel_finish in one';
    END IF;
    CALL semel__await_turn(v_id, v_turn);
    -- A plain read would start the transaction's snapshot, which would then lack the rows of whichever transaction this
    -- one waits for, here or in the work. So the ledger's time is left for `semel_finish` to read.
    claiming: LOOP
        SET v_wall = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
        BEGIN
            DECLARE EXIT HANDLER FOR 1062 SET v_is_first = FALSE;
            -- This waits for a transaction that holds the key, and takes over if that one rolls back.
            INSERT INTO semel_claims (id, made_at, revision, name, caller, `key`, fingerprint, fields, expires_at, open_in)
            VALUES (v_id, v_wall, v_wall, p_name, p_caller, p_key, v_print, p_fields, v_wall DIV 1000 + v_keep, CONNECTION_ID());
            SET v_is_first = TRUE;
            LEAVE claiming;
        END;
        -- The failed insert has locked the row, and a locking read sees it whatever the transaction's snapshot.
        SELECT made_at, expires_at, open_in, fingerprint, state, fields IS NOT NULL OR value IS NOT NULL, result
        INTO v_made_at, v_expires_at, v_open_in, v_earlier_print, v_state, v_has_more, v_result
        FROM semel_claims WHERE id = v_id LOCK IN SHARE MODE;
        IF v_open_in IS NOT NULL THEN
            CALL semel__refuse_unfinished(v_open_in);
        END IF;
        CALL semel__has_expired(v_made_at, v_expires_at, v_has_expired);
        -- A person may have found that the work of an unfinished claim was not done.
        IF v_has_expired OR v_state = 'not-done' THEN
            CALL semel__remove_claim(v_id, v_has_more);
        ELSEIF v_earlier_print <> v_print THEN
            SIGNAL SQLSTATE 'SE002' SET MYSQL_ERRNO = 45002,
                MESSAGE_TEXT = 'this key was used for a different request; a new request needs a new key';
        ELSE
            LEAVE claiming;
        END IF;
    END LOOP;
    DO RELEASE_LOCK(v_turn);

    RELEASE SAVEPOINT semel_call;
    IF v_is_first THEN
        SAVEPOINT semel_claimed;
    END IF;
    SELECT v_is_first AS `first`, IF(v_is_first, NULL, v_result) AS result;
END //

CREATE PROCEDURE IF NOT EXISTS semel_finish(p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, p_result LONGBLOB)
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
        CALL semel__require_json(p_result, 'a result must be JSON in UTF-8');
    END IF;
    CALL semel__begin(v_is_nested);
    SELECT made_at, expires_at - made_at DIV 1000, fields INTO v_made_at, v_keep, v_fields
    FROM semel_claims FORCE INDEX (PRIMARY) WHERE id = v_id AND open_in = CONNECTION_ID() FOR UPDATE;
    IF v_made_at IS NULL THEN
        SIGNAL SQLSTATE 'SE004' SET MYSQL_ERRNO = 45004,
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
