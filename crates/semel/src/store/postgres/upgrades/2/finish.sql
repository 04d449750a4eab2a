ALTER TABLE semel.records
    DROP CONSTRAINT needs_semel_0_2_0,
    DROP deadline, DROP settles_at, DROP changed_at, DROP attempts, DROP steps, DROP tries, DROP status, DROP is_repeat,
    DROP accepted, DROP owner, DROP token, DROP method, DROP path, DROP report_to, DROP case_id, DROP case_cause,
    DROP case_report_to;

DROP FUNCTION semel._millis, semel._send_1, semel._enqueue_1;
DELETE FROM semel.kv WHERE key = 'schema-1/converted';
UPDATE semel.schema_version SET version = 2;
