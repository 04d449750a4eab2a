
DELIMITER //

-- Releases the first waiting message of each changed group that has no released one under way, and gives how many
-- entries have left the list. Whatever changes a group lists it in the same commit, so no change is missed.
CREATE PROCEDURE IF NOT EXISTS semel__release(p_destination VARBINARY(255), p_stops_at_unread BOOLEAN, p_most INT, p_now BIGINT)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_entry, v_first_unread, v_seq, v_count BIGINT;
    DECLARE v_group VARBINARY(255);
    DECLARE v_id BINARY(16);
    DECLARE v_has_head, v_is_cleared BOOLEAN;
    DECLARE v_entries CURSOR FOR
        SELECT seq, group_name FROM semel_changed_groups FORCE INDEX (by_group)
        WHERE destination = p_destination ORDER BY group_name LIMIT p_most;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;

    CALL semel__require_durable();
    START TRANSACTION;
    INSERT INTO semel_kv VALUES (CONCAT('release/', p_destination), '') ON DUPLICATE KEY UPDATE value = '';
    SET v_count = 0;
    BEGIN
        DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
        OPEN v_entries;
        LOOP
            FETCH v_entries INTO v_entry, v_group;
            -- One statement looks at the group and at the unread messages, so that it sees both at one moment.
            SELECT
                EXISTS (SELECT 1 FROM semel_records FORCE INDEX (by_group) WHERE destination = p_destination
                        AND group_name = v_group AND group_state IN ('queued', 'running', 'accepted', 'unknown', 'failed')),
                (SELECT id FROM semel_records FORCE INDEX (by_group) WHERE destination = p_destination
                 AND group_name = v_group AND group_state = 'waiting' ORDER BY seq LIMIT 1),
                (SELECT MIN(seq) FROM semel_records FORCE INDEX (by_group) WHERE destination = p_destination
                 AND group_name IS NULL AND group_state = 'queued')
            INTO v_has_head, v_id, v_first_unread;
            SET v_is_cleared = v_has_head OR v_id IS NULL;
            IF NOT v_is_cleared THEN
                -- An app that is cancelling or moving a message has its row locked.
                SELECT MAX(seq) INTO v_seq FROM semel_records FORCE INDEX (PRIMARY)
                WHERE id = v_id AND state = 'waiting' FOR UPDATE SKIP LOCKED;
                SET v_is_cleared = v_seq IS NOT NULL AND (p_stops_at_unread AND v_seq > v_first_unread) IS NOT TRUE;
                UPDATE semel_records
                SET state = 'queued', due_at = GREATEST(due_at, p_now), revision = CONV(HEX(RANDOM_BYTES(7)), 16, 10),
                    group_state = DEFAULT
                WHERE v_is_cleared AND id = v_id;
            END IF;
            DELETE FROM semel_changed_groups WHERE v_is_cleared AND seq = v_entry;
            SET v_count = v_count + v_is_cleared;
        END LOOP;
    END;
    COMMIT;
    SELECT v_count AS count;
END //

DELIMITER ;
