
DELIMITER //

-- Says whether an open transaction has made or locked the record with this id, as an app does with a message that it
-- hands over, cancels or moves. If none has, a record that exists is now locked.
CREATE PROCEDURE IF NOT EXISTS semel__is_held(p_id BINARY(16), OUT p_is_held BOOLEAN) SQL SECURITY INVOKER
BEGIN
    DECLARE v_count INT;
    DECLARE v_is_open BOOLEAN;
    DECLARE EXIT HANDLER FOR 1205, 3572 BEGIN
        -- With innodb_rollback_on_timeout, MariaDB has rolled back the whole batch.
        CALL semel__in_transaction(v_is_open);
        IF NOT v_is_open THEN
            SIGNAL SQLSTATE 'SE100' SET MESSAGE_TEXT = 'innodb_rollback_on_timeout is on; turn it off';
        END IF;
        SET p_is_held = TRUE;
    END;
    SET p_is_held = FALSE;
    -- Each server has its own way not to wait in a procedure, and passes over the other's.
    /*M! SET STATEMENT innodb_lock_wait_timeout = 0 FOR */
    SELECT COUNT(*) INTO v_count FROM semel_records FORCE INDEX (PRIMARY) WHERE id = p_id FOR UPDATE /*!80000 NOWAIT */;
END //

CREATE PROCEDURE IF NOT EXISTS semel__add_steps(p_id BINARY(16), p_steps LONGBLOB) SQL SECURITY INVOKER
BEGIN
    INSERT INTO semel_history (id, step, at, kind, state, person, detail)
    SELECT p_id, step, at, kind, state, person, detail FROM JSON_TABLE(CONVERT(p_steps USING utf8mb4), '$[*]' COLUMNS (
        step   BIGINT PATH '$.step',
        at     BIGINT PATH '$.at',
        kind   VARCHAR(32) PATH '$.kind',
        state  VARCHAR(16) PATH '$.state',
        person LONGTEXT CHARACTER SET utf8mb4 PATH '$.person',
        detail LONGTEXT CHARACTER SET utf8mb4 PATH '$.detail')) steps;
    IF JSON_CONTAINS(CONVERT(p_steps USING utf8mb4), '{"state": "rejected"}') THEN
        UPDATE semel_records SET was_rejected = TRUE WHERE id = p_id;
    END IF;
END //

-- Removes a record's response and the words of its history and cases, and replaces its payload if one is given.
CREATE PROCEDURE IF NOT EXISTS semel__erase_words(p_id BINARY(16), p_seq BIGINT, p_payload LONGBLOB) SQL SECURITY INVOKER
BEGIN
    -- The response's expiry stays, since it is the payload's too.
    UPDATE semel_records SET headers = NULL, body = NULL WHERE id = p_id;
    DELETE FROM semel_answers WHERE record = p_seq;
    UPDATE semel_payloads SET body = p_payload WHERE record = p_seq AND p_payload IS NOT NULL;
    UPDATE semel_history SET detail = 'erased' WHERE id = p_id;
    DELETE n FROM semel_cases c STRAIGHT_JOIN semel_notes n ON n.case_id = c.id WHERE c.record = p_id;
    UPDATE semel_cases FORCE INDEX (by_record) SET summary = 'Erased', resolution = 'Erased' WHERE record = p_id;
END //

-- Writes a claim, whose lock the caller holds. An unknown claim is one that was committed unfinished. Once that is
-- settled it is kept for at least as long as the app asked, or if it was not done, its key is free.
CREATE PROCEDURE IF NOT EXISTS semel__write_claim(
    p_id BINARY(16), p_revision BIGINT, p_state LONGBLOB, p_fields LONGBLOB, p_expires_at BIGINT, p_value LONGBLOB,
    p_result LONGBLOB) SQL SECURITY INVOKER
BEGIN
    IF p_state = 'unknown' THEN
        UPDATE semel_claims SET revision = p_revision, state = p_state, fields = p_fields, value = p_value, open_in = 0
        WHERE id = p_id;
    ELSE
        UPDATE semel_claims
        SET revision = p_revision, state = p_state, fields = p_fields, value = p_value,
            expires_at = IF(p_state = 'not-done', p_expires_at, GREATEST(expires_at, p_expires_at)),
            result = COALESCE(p_result, result, 'null'), open_in = NULL
        WHERE id = p_id;
    END IF;
END //

-- Makes each write whose record is still as it was read. It decides nothing, and the writes are sorted by id, so that
-- no two batches deadlock.
--
-- A write with no `was` makes a record, and the `seq` 0 stands for a claim. `p_bodies` has the headers and the body of
-- each write in turn. The result lists each write's `seq`, or null if it was not made. `held` counts those that were
-- passed over because another transaction has their row, for which the rest of the batch must not wait.
CREATE PROCEDURE IF NOT EXISTS semel__write(p_writes LONGBLOB, p_count INT, p_bodies LONGBLOB, p_offset BIGINT, p_lag BIGINT)
SQL SECURITY INVOKER
BEGIN
    DECLARE v_began_at BIGINT DEFAULT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6));
    DECLARE v_proven BIGINT DEFAULT v_began_at DIV 1000 + p_offset - p_lag;
    DECLARE v_id BINARY(16);
    DECLARE v_seq, v_was, v_revision, v_started_at, v_due_at, v_expires_at, v_queued_at, v_until, v_made_at BIGINT;
    DECLARE v_from, v_headers_length, v_body_length BIGINT;
    DECLARE v_scope, v_caller, v_key, v_state, v_fingerprint, v_route, v_fields, v_destination, v_value, v_group LONGBLOB;
    DECLARE v_action, v_headers, v_body, v_steps, v_effects, v_seqs LONGBLOB;
    DECLARE v_changes_group, v_has_new_terms, v_is_made, v_is_held BOOLEAN;
    DECLARE v_held INT DEFAULT 0;
    DECLARE v_writes CURSOR FOR
        SELECT UNHEX(id), seq, was, revision, scope, caller, `key`, state, UNHEX(fingerprint), route, fields, destination,
               started_at, due_at, expires_at, queued_at, value, group_name, changes_group, has_new_terms, action, kept_until,
               body_from, headers_length, body_length, steps, effects
        FROM JSON_TABLE(CONVERT(p_writes USING utf8mb4), '$[*]' COLUMNS (
            id             VARCHAR(32) PATH '$.id',
            seq            BIGINT PATH '$.seq',
            was            BIGINT PATH '$.was',
            revision       BIGINT PATH '$.revision',
            scope          LONGTEXT CHARACTER SET utf8mb4 PATH '$.scope',
            caller         LONGTEXT CHARACTER SET utf8mb4 PATH '$.caller',
            `key`          LONGTEXT CHARACTER SET utf8mb4 PATH '$.key',
            state          VARCHAR(16) PATH '$.state',
            fingerprint    VARCHAR(510) PATH '$.fingerprint',
            route          LONGTEXT CHARACTER SET utf8mb4 PATH '$.route',
            fields         LONGTEXT CHARACTER SET utf8mb4 PATH '$.fields',
            destination    LONGTEXT CHARACTER SET utf8mb4 PATH '$.destination',
            started_at     BIGINT PATH '$.started_at',
            due_at         BIGINT PATH '$.due_at',
            expires_at     BIGINT PATH '$.expires_at',
            queued_at      BIGINT PATH '$.queued_at',
            value          LONGTEXT CHARACTER SET utf8mb4 PATH '$.value',
            group_name     LONGTEXT CHARACTER SET utf8mb4 PATH '$.group_name',
            changes_group  INT EXISTS PATH '$.changes_group',
            has_new_terms  INT EXISTS PATH '$.has_new_terms',
            action         VARCHAR(16) PATH '$.action',
            kept_until     BIGINT PATH '$.kept_until',
            body_from      BIGINT PATH '$.body_from',
            headers_length BIGINT PATH '$.headers_length',
            body_length    BIGINT PATH '$.body_length',
            steps          LONGTEXT CHARACTER SET utf8mb4 PATH '$.steps',
            effects        LONGTEXT CHARACTER SET utf8mb4 PATH '$.effects')) writes;
    DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN ROLLBACK; RESIGNAL; END;

    CALL semel__require_durable();
    START TRANSACTION;
    OPEN v_writes;
    WHILE p_count > 0 DO
        FETCH v_writes INTO
            v_id, v_seq, v_was, v_revision, v_scope, v_caller, v_key, v_state, v_fingerprint, v_route, v_fields, v_destination,
            v_started_at, v_due_at, v_expires_at, v_queued_at, v_value, v_group, v_changes_group, v_has_new_terms, v_action,
            v_until, v_from, v_headers_length, v_body_length, v_steps, v_effects;
        SET p_count = p_count - 1, v_is_made = FALSE, v_is_held = FALSE;
        IF v_destination <> '' THEN
            CALL semel__is_held(v_id, v_is_held);
        END IF;

        IF v_is_held THEN
            SET v_held = v_held + 1;
        ELSEIF v_was IS NULL THEN
            BEGIN
                DECLARE EXIT HANDLER FOR 1062 BEGIN END;
                SET v_made_at = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) + p_offset * 1000;
                INSERT INTO semel_records (
                    id, made_at, revision, scope, caller, `key`, state, fingerprint, route, fields, destination, started_at,
                    due_at, expires_at, queued_at, value, group_name, kept_until)
                VALUES (
                    v_id, v_made_at, v_revision, v_scope, v_caller, v_key, v_state, v_fingerprint, v_route, v_fields,
                    v_destination, v_started_at, v_due_at, v_expires_at, v_queued_at, v_value, v_group,
                    IF(v_action = 'response', v_until, NULL));
                SET v_is_made = TRUE, v_seq = LAST_INSERT_ID();
            END;
        ELSEIF v_seq <> 0 THEN
            UPDATE semel_records
            SET revision = v_revision, state = v_state, fingerprint = v_fingerprint, route = v_route, fields = v_fields,
                destination = v_destination, started_at = v_started_at, due_at = v_due_at, expires_at = v_expires_at,
                queued_at = v_queued_at, value = v_value, group_name = v_group,
                headers = IF(v_action IN ('response', 'payload'), NULL, headers),
                body = IF(v_action IN ('response', 'payload'), NULL, body),
                kept_until = CASE
                    WHEN v_action IN ('response', 'payload') THEN v_until
                    WHEN v_action = 'retime' AND kept_until IS NOT NULL THEN v_until
                    WHEN v_action = 'extend' AND kept_until > v_proven THEN GREATEST(kept_until, v_until)
                    ELSE kept_until END,
                settled_body = DEFAULT, lasting_body = DEFAULT, group_state = DEFAULT
            WHERE id = v_id AND revision = v_was;
            SET v_is_made = ROW_COUNT();
            IF v_is_made AND v_has_new_terms THEN
                SELECT made_at INTO v_made_at FROM semel_records WHERE id = v_id;
            END IF;
        ELSE
            -- An app's transaction that has met the claim as a duplicate has it locked.
            SELECT COUNT(*), MAX(made_at) INTO v_is_made, v_made_at FROM semel_claims FORCE INDEX (PRIMARY)
            WHERE id = v_id AND revision = v_was FOR UPDATE SKIP LOCKED;
            SET v_held = v_held + (NOT v_is_made);
        END IF;

        IF v_is_made THEN
            -- For each run of any statement but `SET`, MariaDB spells out the whole value of each variable that it
            -- names. So no other may name `p_bodies`, or a batch would take time by the square of its size.
            SET v_headers = SUBSTRING(p_bodies, v_from, v_headers_length),
                v_body = SUBSTRING(p_bodies, v_from + v_headers_length, v_body_length);
            IF v_has_new_terms THEN
                IF v_was IS NOT NULL THEN
                    DELETE FROM semel_terms WHERE id = v_id;
                END IF;
                CALL semel__index(v_id, v_made_at, v_fields);
            END IF;
            IF v_changes_group THEN
                INSERT INTO semel_changed_groups (destination, group_name) VALUES (v_destination, v_group);
            END IF;
            IF v_seq = 0 AND v_action = 'remove' THEN
                CALL semel__remove_claim(v_id, TRUE);
            ELSEIF v_seq = 0 THEN
                CALL semel__write_claim(
                    v_id, v_revision, v_state, v_fields, v_expires_at, v_value, IF(v_action = 'erase', v_body, NULL));
            ELSEIF v_action = 'response' AND v_from IS NULL THEN
                DELETE FROM semel_answers WHERE record = v_seq;
            ELSEIF v_action = 'response' THEN
                REPLACE INTO semel_answers (record, headers, body) VALUES (v_seq, v_headers, v_body);
            ELSEIF v_action = 'payload' THEN
                IF v_was IS NOT NULL THEN
                    DELETE FROM semel_answers WHERE record = v_seq;
                    DELETE FROM semel_payloads WHERE record = v_seq;
                END IF;
                INSERT INTO semel_payloads (record, headers, body) VALUES (v_seq, v_headers, v_body);
            ELSEIF v_action = 'remove' THEN
                CALL semel__remove(v_id, v_seq);
            END IF;
            IF v_action = 'erase' THEN
                CALL semel__erase_words(v_id, v_seq, v_body);
            END IF;
            IF v_steps IS NOT NULL THEN
                CALL semel__add_steps(v_id, v_steps);
            END IF;
            IF v_effects IS NOT NULL THEN
                CALL semel__apply(v_effects);
            END IF;
        END IF;
        SET v_seqs = CONCAT_WS(',', v_seqs, IF(v_is_made, v_seq, 'null'));
    END WHILE;
    COMMIT;
    SELECT v_began_at DIV 1000 AS now, CONCAT('[', v_seqs, ']') AS seqs, v_held AS held;
END //

DELIMITER ;
