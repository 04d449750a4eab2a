    BEGIN
        DECLARE EXIT HANDLER FOR 1305 SIGNAL SQLSTATE 'SE003' SET MYSQL_ERRNO = 25003,
            MESSAGE_TEXT = 'no transaction is open; put semel_claim, the work and semel_finish in one';
        SAVEPOINT semel_probe;
        RELEASE SAVEPOINT semel_probe;
    END;
    DO GET_LOCK(v_turn, 5);
    -- A plain read would start the transaction's snapshot, which would then lack the rows of whichever transaction this
    -- one waits for, here or in the work. So the ledger's time is left for `semel_finish` to read.
    claiming: LOOP
        BEGIN
            DECLARE EXIT HANDLER FOR 1062 BEGIN END;
            -- This waits for a transaction that holds the key, and takes over if that one rolls back.
            INSERT INTO semel_claims (id, made_at, revision, name, caller, `key`, fingerprint, fields, expires_at, open_in)
            VALUES (
                v_id, TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), made_at, p_name, p_caller, p_key,
                CONCAT(x'01', UNHEX(SHA2(p_request, 256))), p_fields, made_at DIV 1000 + ROUND(p_keep * 1e3), CONNECTION_ID());
            LEAVE claiming;
        END;
        BEGIN
            DECLARE v_result LONGBLOB;
            CALL semel__meet_claim(v_id, CONCAT(x'01', UNHEX(SHA2(p_request, 256))), v_result);
            IF v_result IS NOT NULL THEN
                DO RELEASE_LOCK(v_turn);
                SELECT FALSE AS `first`, v_result AS result;
                LEAVE claim;
            END IF;
        END;
    END LOOP;
    DO RELEASE_LOCK(v_turn);
    SAVEPOINT semel_claimed;
