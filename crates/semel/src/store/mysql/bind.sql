
DELIMITER //

CREATE PROCEDURE IF NOT EXISTS semel_bind(p_name LONGBLOB, p_value LONGBLOB, p_owner LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DECLARE v_turn VARCHAR(64);
    DECLARE v_is_nested BOOLEAN;
    DECLARE v_rule VARCHAR(128) DEFAULT 'a binding''s name, value and owner are each 1 to 255 bytes of UTF-8';
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN CALL semel__undo(v_is_nested, v_turn); RESIGNAL; END;

    CALL semel__require(
        LEAST(LENGTH(p_name), LENGTH(p_value), LENGTH(p_owner)) > 0
        AND GREATEST(LENGTH(p_name), LENGTH(p_value), LENGTH(p_owner)) <= 255, v_rule);
    CALL semel__require_text(CONCAT_WS(' ', p_name, p_value, p_owner), v_rule);
    CALL semel__begin(v_is_nested);
    CALL semel__await_turn(UNHEX(LEFT(SHA2(CONCAT_WS(x'ff', p_name, p_value), 256), 32)), v_turn);
    BEGIN
        DECLARE EXIT HANDLER FOR 1062
            SELECT owner INTO p_owner FROM semel_bindings WHERE name = p_name AND value = p_value LOCK IN SHARE MODE;
        INSERT INTO semel_bindings (name, value, owner, bound_at)
        VALUES (p_name, p_value, p_owner, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000);
    END;
    DO RELEASE_LOCK(v_turn);
    CALL semel__end(v_is_nested);
    SELECT p_owner AS owner;
END //

CREATE PROCEDURE IF NOT EXISTS semel_unbind(p_name LONGBLOB, p_value LONGBLOB, p_owner LONGBLOB) SQL SECURITY INVOKER
BEGIN
    DELETE FROM semel_bindings WHERE name = p_name AND value = p_value AND owner = p_owner;
    SELECT ROW_COUNT() > 0 AS freed;
END //

DELIMITER ;
