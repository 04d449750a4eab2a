
-- These serve the script that commits a batch of plain writes.
DELIMITER //

CREATE PROCEDURE IF NOT EXISTS semel__begin_plain(p_offset BIGINT) SQL SECURITY INVOKER
BEGIN
    CALL semel__require_durable();
    START TRANSACTION;
    SET @now = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000,
        @made_at = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + p_offset * 1000;
END //

-- The rollback comes before the error, so that no lock outlasts the round trip.
CREATE PROCEDURE IF NOT EXISTS semel__commit_plain(p_has_written BOOLEAN, p_fields LONGBLOB) SQL SECURITY INVOKER
BEGIN
    IF p_has_written IS NOT TRUE THEN
        ROLLBACK;
        SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1020, MESSAGE_TEXT = 'a record has changed since it was read';
    ELSEIF p_fields IS NOT NULL THEN
        CALL semel__index_all(p_fields);
    END IF;
    COMMIT;
    SELECT @now AS now, CAST(LAST_INSERT_ID() AS SIGNED) AS first_seq, CAST(@@auto_increment_increment AS SIGNED) AS step;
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
