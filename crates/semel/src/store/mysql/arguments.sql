
-- An app's arguments are taken as LONGBLOB and checked here, since a lax session silently cuts a sized argument and
-- reads any text as a number. NULL fails each check.
DELIMITER //

CREATE PROCEDURE IF NOT EXISTS semel__require(p_is_valid BOOLEAN, p_rule VARCHAR(128)) SQL SECURITY INVOKER
BEGIN
    IF p_is_valid IS NOT TRUE THEN
        SIGNAL SQLSTATE 'SE001' SET MYSQL_ERRNO = 25001, MESSAGE_TEXT = p_rule;
    END IF;
END //

-- Requires UTF-8. A server warns of other bytes, or fails on them, or turns them into question marks.
CREATE PROCEDURE IF NOT EXISTS semel__require_text(p_text LONGBLOB, p_rule VARCHAR(128)) SQL SECURITY INVOKER
BEGIN
    DECLARE EXIT HANDLER FOR 1300, 1366, 1977, 3854 CALL semel__require(FALSE, p_rule);
    IF (CAST(CONVERT(p_text USING utf8mb4) AS BINARY) = p_text) IS NOT TRUE THEN
        CALL semel__require(FALSE, p_rule);
    END IF;
END //

-- Requires up to 255 bytes of UTF-8 without control characters or surrogates.
CREATE PROCEDURE IF NOT EXISTS semel__require_line(p_text LONGBLOB, p_rule VARCHAR(128)) SQL SECURITY INVOKER
BEGIN
    IF (LENGTH(p_text) <= 255 AND CONVERT(p_text USING latin1) NOT REGEXP '[^ -~]') IS NOT TRUE THEN
        CALL semel__require(LENGTH(p_text) <= 255 AND HEX(p_text) NOT REGEXP '^(..)*([01].|7F|C2[89].|ED[AB].)', p_rule);
        CALL semel__require_text(p_text, p_rule);
    END IF;
END //

CREATE PROCEDURE IF NOT EXISTS semel__require_json(p_json LONGBLOB, p_rule VARCHAR(128)) SQL SECURITY INVOKER
BEGIN
    DECLARE EXIT HANDLER FOR 1300, 1366, 1977, 3157, 3854 CALL semel__require(FALSE, p_rule);
    IF (CAST(CONVERT(p_json USING utf8mb4) AS BINARY) = p_json AND JSON_VALID(CONVERT(p_json USING utf8mb4))) IS NOT TRUE THEN
        CALL semel__require(FALSE, p_rule);
    END IF;
END //

-- Reads a number of seconds as milliseconds, within about ten thousand years of zero.
CREATE PROCEDURE IF NOT EXISTS semel__millis(p_seconds LONGBLOB, p_rule VARCHAR(128), OUT p_millis BIGINT) SQL SECURITY INVOKER
BEGIN
    IF (LENGTH(p_seconds) <= 64
        AND CONVERT(p_seconds USING latin1) REGEXP '^-?[0-9]+([.][0-9]*)?([eE][-+]?[0-9]{1,2})?(?!.|[[:space:]])') IS NOT TRUE THEN
        CALL semel__require(FALSE, p_rule);
    END IF;
    SET p_millis = CEIL(ROUND(GREATEST(LEAST(p_seconds + 0e0, 3.2e11), -3.2e11) * 1000, 3));
END //

CREATE PROCEDURE IF NOT EXISTS semel__require_name(p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB) SQL SECURITY INVOKER
BEGIN
    -- The patterns look for a wrong character, since `$` would match before a final newline.
    IF (LENGTH(p_name) BETWEEN 1 AND 64 AND CONVERT(p_name USING latin1) NOT REGEXP '[^A-Za-z0-9_.-]') IS NOT TRUE THEN
        CALL semel__require(FALSE, 'a name is 1 to 64 letters, digits, _, . or -');
    ELSEIF (LENGTH(p_key) BETWEEN 1 AND 255 AND CONVERT(p_key USING latin1) NOT REGEXP '[^ -~]') IS NOT TRUE THEN
        CALL semel__require(FALSE, 'a key is 1 to 255 printable ASCII characters');
    ELSEIF (LENGTH(p_caller) = 0) IS NOT TRUE THEN
        CALL semel__require_line(p_caller, 'a caller is up to 255 bytes of UTF-8 without control characters; use '''' for none, not NULL');
    END IF;
END //

-- Checks a name, a caller and a key, and gives their id. `p_kind` is what comes before the name in their scope.
CREATE PROCEDURE IF NOT EXISTS semel__id(
    p_kind VARBINARY(16), p_name LONGBLOB, p_caller LONGBLOB, p_key LONGBLOB, OUT p_id BINARY(16)) SQL SECURITY INVOKER
BEGIN
    CALL semel__require_name(p_name, p_caller, p_key);
    SET p_id = {id};
END //

DELIMITER ;
