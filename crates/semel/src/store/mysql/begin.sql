
-- A procedure keeps the mode in which it was made, whatever the mode of its caller.
SET @semel_sql_mode = @@sql_mode, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION';

DELIMITER //

-- Refuses a ledger that has lost a table, since an empty one in its place would free every key that it held. A run of
-- this script that has stopped leaves only its last tables unmade. A dump goes by the alphabet, so a load that has
-- stopped leaves a gap.
CREATE PROCEDURE IF NOT EXISTS semel__require_no_gap() SQL SECURITY INVOKER
BEGIN
    DECLARE v_made BIGINT;
    DECLARE v_message VARCHAR(128);

    -- Each table has one bit, in the order in which they are made.
    SELECT BIT_OR(1 << FIELD(table_name, {tables})) >> 1 INTO v_made
    FROM information_schema.tables WHERE table_schema = DATABASE();
    IF v_made & (v_made + 1) THEN
        SET v_message = CONCAT(
            'the ledger lacks ', ELT(BIT_COUNT(v_made ^ (v_made + 1)), {tables}),
            ', as when a backup was loaded only in part; load a whole backup');
        SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT = v_message;
    END IF;
END //

DELIMITER ;

CALL semel__require_no_gap();
