package semel;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;

/** What differs between databases. */
enum Dialect {
    POSTGRES("postgres.sql", "semel.", "SELECT 'semel.' || tablename FROM pg_tables WHERE schemaname = 'semel'",
            "convert_from(p.body, 'UTF8')") {
        @Override
        String sql(Call call) {
            return call.postgres;
        }

        @Override
        String encode(String argument) {
            return argument;
        }

        @Override
        List<String> split(String script) {
            return List.of(script);
        }

        @Override
        String findClaim() {
            return "SELECT 1 FROM pg_proc WHERE pronamespace = 'semel'::regnamespace AND proname = 'claim'";
        }
    },

    MYSQL("mysql.sql", "semel_", "SELECT table_name FROM information_schema.tables "
            + "WHERE table_schema = DATABASE() AND LEFT(table_name, 6) = 'semel_'", "p.body") {
        @Override
        String sql(Call call) {
            return call.mysql;
        }

        /**
         * The procedures take UTF-8, whatever the connection's character set. Base64 also keeps the largest payload
         * within a packet of 16 MiB, which a driver's escaping might not.
         */
        @Override
        String encode(String argument) {
            return argument == null ? null : Base64.getEncoder().encodeToString(argument.getBytes(UTF_8));
        }

        /** `DELIMITER` is a command of the command-line client, and a driver takes one statement at a time. */
        @Override
        List<String> split(String script) {
            List<String> statements = new ArrayList<>();
            String code = ";\n" + script.replaceAll("(?m)^\\s*--.*\\R", "");
            for (String part : code.split("(?m)^DELIMITER ")) {
                String[] delimiterAndCode = part.split("\\R", 2);
                String statementEnd = "(?m)" + Pattern.quote(delimiterAndCode[0]) + "$";
                statements.addAll(List.of(delimiterAndCode[1].split(statementEnd)));
            }
            statements.removeIf(String::isBlank);
            return statements;
        }

        @Override
        String findClaim() {
            return "SELECT 1 FROM information_schema.routines "
                    + "WHERE routine_schema = DATABASE() AND routine_name = 'semel_claim'";
        }
    };

    /** This names the resource that holds what `semel migrate --print` prints. */
    final String schemaFile;
    /** The name of each of Semel's tables starts with this. */
    final String prefix;
    /** This query gives the full name of each table that has the prefix. */
    final String listTables;
    /** This query gives the key and the payload of each message that is queued for one destination. */
    final String listQueued;

    Dialect(String schemaFile, String prefix, String listTables, String payload) {
        this.schemaFile = schemaFile;
        this.prefix = prefix;
        this.listTables = listTables;
        this.listQueued = "SELECT r.key, " + payload + " FROM " + prefix + "records r JOIN " + prefix + "payloads p "
                + "ON p.record = r.seq WHERE r.destination = ? AND r.state IN ('queued', 'waiting') ORDER BY r.seq";
    }

    static Dialect of(Connection connection) throws SQLException {
        String product = connection.getMetaData().getDatabaseProductName();
        return switch (product) {
            case "PostgreSQL" -> POSTGRES;
            case "MySQL", "MariaDB" -> MYSQL;
            default -> throw new IllegalArgumentException(
                    "Semel's library works on PostgreSQL, MySQL and MariaDB, and this connection is to " + product);
        };
    }

    abstract String sql(Call call);

    /** Gives one argument of a call in the form that its SQL expects. */
    abstract String encode(String argument);

    /** Divides a script into parts that a driver can run in one call each. */
    abstract List<String> split(String script);

    /** Gives a query that has a row if the database has the call `claim`. */
    abstract String findClaim();
}
