
-- This row comes last, so that a schema that was left half made is not taken for a whole one.
INSERT INTO semel_schema_version VALUES (1, 2, 2, '0.2.0') ON DUPLICATE KEY UPDATE id = id;
SET sql_mode = @semel_sql_mode;
