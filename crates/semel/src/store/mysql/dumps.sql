
DELIMITER //

-- Refuses a ledger that a backup has filled only in part, since an empty table would free every key that it held.
CREATE PROCEDURE IF NOT EXISTS semel__refuse_partial_dump() SQL SECURITY INVOKER
BEGIN
    DECLARE v_made BIGINT;
    DECLARE v_is_loading BOOLEAN;
    DECLARE v_message VARCHAR(128);

    -- Each table has one bit, in the order in which they are made.
    SELECT BIT_OR(1 << FIELD(CAST(table_name AS BINARY), {tables})) >> 1,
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
            'the ledger lacks ', ELT(BIT_COUNT(v_made ^ (v_made + 1)), {tables}),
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
