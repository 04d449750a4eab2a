package semel.tests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.InputStream;
import java.sql.Connection;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import semel.JdbcSemel;
import semel.Semel;
import semel.SemelException;
import semel.SemelTesting;

class MigrationTest extends OnLedger {
    @Test
    void theJarCarriesTheCheckoutsSchema() throws Exception {
        assertTrue(Semel.class.getResource("Semel.class").toString().startsWith("jar:"));
        try (InputStream carried = Semel.class.getResourceAsStream(Server.KIND + ".sql")) {
            String schema = Manual.read("clients/sql/" + Server.KIND + ".sql");
            assertTrue(schema.equals(new String(carried.readAllBytes(), UTF_8)));
        }
    }

    /** A migration tool such as Flyway lends a connection in the same way. */
    @Test
    void appsThatStartTogetherMakeOneSchemaInTheirOwnTransactionsAndARepeatKeepsItsKeys() throws Exception {
        try (Database fresh = new Database()) {
            CyclicBarrier start = new CyclicBarrier(3);
            Callable<Boolean> app = () -> {
                try (Connection connection = fresh.begin()) {
                    start.await();
                    JdbcSemel.on(connection).migrate();
                    connection.commit();
                    boolean isDuplicate = JdbcSemel.on(connection).once(CLAIM, given -> {}).duplicate();
                    connection.commit();
                    return isDuplicate;
                }
            };
            ExecutorService threads = Executors.newCachedThreadPool();
            List<Future<Boolean>> apps = threads.invokeAll(Collections.nCopies(start.getParties(), app));
            threads.shutdown();
            for (Future<Boolean> ended : apps) {
                runs.addAndGet(ended.get() ? 0 : 1);
            }
            assertEquals(1, runs.get());

            JdbcSemel.on(fresh.connection).migrate();
            assertTrue(Processes.output(Processes.SEMEL, "keys", "show", "k", "--scope=once:orders", "--caller=7",
                    "--store", fresh.url).contains("done"));
        }
    }

    @Test
    void aCloneWithNoRowsIsMended() throws Exception {
        database.run("DELETE FROM " + Server.PREFIX + "schema_version");
        observer.migrate();
        assertEquals(1, database.count(Server.PREFIX + "schema_version"));
    }

    @Test
    void aDumpOfMySqlGetsItsProceduresBackAndIsMarkedAsRestored() throws Exception {
        try (Database fresh = new Database(); Connection connection = fresh.begin()) {
            JdbcSemel.on(connection).migrate();
            Database.run(connection, Server.either("SELECT 1", "DROP PROCEDURE semel_claim"));
            JdbcSemel.on(connection).migrate();
            JdbcSemel.on(connection).once(CLAIM, given -> {});
            connection.commit();
            assertEquals(Server.IS_POSTGRES ? 0 : 1, fresh.count(Server.PREFIX + "kv k WHERE k.key LIKE 'restore/%'"));
        }
    }

    @Test
    void theSchemaOfAnotherReleaseIsLeftAlone() throws Exception {
        try (Connection connection = database.begin()) {
            for (int version : List.of(1, 99)) {
                Database.run(connection, "UPDATE " + Server.PREFIX + "schema_version SET version = ?, usable_from = ?",
                        version, version);
                String advice = assertThrows(SemelException.class, JdbcSemel.on(connection)::migrate).getMessage();
                assertTrue(advice.contains(version == 1 ? "`semel migrate`" : "upgrade this library"), advice);
            }
            connection.rollback();
        }
    }

    @Test
    void flushLeavesTheAppsTablesAloneWhateverTheirNames() throws Exception {
        String table = Server.PREFIX + "of_the_app";
        database.run("CREATE TABLE " + table + " AS SELECT 1 AS n");
        observer.bind("slip", "R1", 1);
        SemelTesting.flush(observer);
        assertEquals(1, database.count(table));
        assertEquals("2", observer.bind("slip", "R1", 2));
    }
}
