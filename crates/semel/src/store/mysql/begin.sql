
-- A procedure keeps the mode in which it was made, whatever the mode of its caller.
SET @semel_sql_mode = @@sql_mode, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION';
