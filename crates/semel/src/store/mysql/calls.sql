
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
