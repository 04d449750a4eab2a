package semel;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.regex.Pattern;

/** The schema that the jar carries. */
final class Schema {
    private static final int VERSION = 2;
    private static final String VERSION_TABLE = "schema_version";
    private static final Pattern TABLE = Pattern.compile("(?m)^\\s*CREATE TABLE (?:IF NOT EXISTS )?([\\w.]+)");

    private Schema() {
    }

    /** Makes the schema if the database lacks it, and says whether it did. */
    static boolean install(Connection connection) throws SQLException {
        Dialect dialect = Dialect.of(connection);
        String table = dialect.prefix + VERSION_TABLE;
        List<List<String>> rows = Sql.query(connection, dialect.listTables).contains(List.of(table))
                ? Sql.query(connection, "SELECT version, usable_from FROM " + table) : List.of();
        // A schema that was left half made has no row.
        boolean hasVersion = !rows.isEmpty();
        if (hasVersion && Integer.parseInt(rows.get(0).get(0)) < VERSION) {
            // The nodes of the older release must be stopped first, which an app's deployment cannot know.
            throw new SemelException(
                    "this database has the schema of an older Semel; upgrade it with `semel migrate` first");
        }
        if (hasVersion && Integer.parseInt(rows.get(0).get(1)) > VERSION) {
            throw new SemelException("this database has the schema of a newer Semel; upgrade this library");
        }
        // A dump of MySQL leaves out the procedures.
        if (hasVersion && !Sql.query(connection, dialect.findClaim()).isEmpty()) {
            return false;
        }
        for (String statement : dialect.split(script(dialect))) {
            Sql.execute(connection, statement);
        }
        return true;
    }

    /** Gives the tables that hold the ledger's rows. An app's own table may have their prefix too. */
    static List<String> ledgerTables(Connection connection) throws SQLException {
        Dialect dialect = Dialect.of(connection);
        List<List<String>> existing = Sql.query(connection, dialect.listTables);
        return TABLE.matcher(script(dialect)).results().map(match -> match.group(1))
                .filter(table -> existing.contains(List.of(table)) && !table.equals(dialect.prefix + VERSION_TABLE))
                .toList();
    }

    private static String script(Dialect dialect) {
        try (InputStream file = Schema.class.getResourceAsStream(dialect.schemaFile)) {
            if (file == null) {
                throw new IllegalStateException("the jar has no schema; build it in a whole checkout of Semel");
            }
            return new String(file.readAllBytes(), UTF_8);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
