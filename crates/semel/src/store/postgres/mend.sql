
-- A clone of the schema has its tables and no rows, so its version has to be told from its layout. Only schema 1 has
-- the column `attempts`, and its upgrade begins by adding `value`.
INSERT INTO semel.schema_version (version, usable_from, oldest_release)
SELECT CASE WHEN has_attempts THEN 1 ELSE 2 END, CASE WHEN has_value THEN 2 ELSE 1 END,
       CASE WHEN has_value THEN '0.2.0' ELSE '0.1.0' END
FROM (SELECT bool_or(attname = 'attempts') AS has_attempts, bool_or(attname = 'value') AS has_value
      FROM pg_attribute WHERE attrelid = 'semel.records'::regclass) layout
WHERE NOT EXISTS (SELECT FROM semel.schema_version);
