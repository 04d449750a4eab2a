
-- These serve the script that commits a batch of plain writes.
DELIMITER //

-- The upsert has left 0 as the last id if it refuses the batch. The rollback comes before the error, so that no lock
-- outlasts the round trip.
CREATE PROCEDURE IF NOT EXISTS semel__check_upsert() SQL SECURITY INVOKER
BEGIN
    IF LAST_INSERT_ID() = 0 THEN
        ROLLBACK;
        SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1020, MESSAGE_TEXT = 'a record has changed since it was read';
    END IF;
END //

-- Each item of `p_fields` has a record's id in hexadecimal, and the place, the name and the value of one of its fields.
CREATE PROCEDURE IF NOT EXISTS semel__index_all(p_fields LONGBLOB) SQL SECURITY INVOKER
BEGIN
    INSERT INTO semel_terms (id, place, made_at, name, term)
    SELECT r.id, f.place, r.made_at, LEFT(CAST(f.name AS BINARY), 255), {term of v_value}
    FROM JSON_TABLE(CONVERT(p_fields USING utf8mb4), '$[*]' COLUMNS (
        id      VARCHAR(32) PATH '$[0]',
        place   INT PATH '$[1]',
        name    LONGTEXT CHARACTER SET utf8mb4 PATH '$[2]',
        v_value LONGTEXT CHARACTER SET utf8mb4 PATH '$[3]')) f
    STRAIGHT_JOIN semel_records r FORCE INDEX (PRIMARY) ON r.id = UNHEX(f.id);
END //

DELIMITER ;
