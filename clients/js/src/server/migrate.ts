// Making Semel's schema from an app's own migrations.

import type { Adapter } from "./adapters/adapter.js";
import { adapt, type Database } from "./adapters/index.js";
import { diagnose } from "./diagnosis.js";
import { SemelError } from "./errors.js";
import { existingTables, statements, tables } from "./schema.js";
import { takeTurn } from "./work.js";

const SCHEMA_VERSION = 2;
const CANNOT_BE_PREPARED = 1295;

/** The names of Semel's tables on MySQL and MariaDB, where they stand among the app's own. */
export const mysqlTables: string[] = tables("mysql");

/**
 * Makes Semel's tables and functions, unless the database has them. It is safe to repeat.
 *
 * On PostgreSQL it joins an open transaction. On MySQL it commits that, as all DDL does.
 */
export async function migrate(db: Database): Promise<void> {
  const adapter = adapt(db);
  // A transaction keeps the statements on one of a pool's connections.
  await takeTurn(adapter, async () =>
    (await adapter.isInTransaction()) ? install(adapter) : adapter.begin(install),
  );
}

async function install(db: Adapter): Promise<void> {
  const table = `${db.dialect.prefix}schema_version`;
  const hasTable = (await existingTables(db)).includes(table);
  // A schema that was left half made has no row.
  const [row] = hasTable ? await db.execute(`SELECT version, usable_from FROM ${table}`) : [];
  if (row && Number(row[0]) < SCHEMA_VERSION) {
    // The nodes of the older release must be stopped first, which an app's deployment cannot know.
    throw new SemelError(
      "this database has the schema of an older Semel; upgrade it with `semel migrate` first",
    );
  }
  if (row && Number(row[1]) > SCHEMA_VERSION) {
    throw new SemelError("this database has the schema of a newer Semel; upgrade this package");
  }
  // A dump of MySQL leaves out the procedures.
  if (!row || (await db.execute(db.dialect.findClaim)).length === 0) {
    for (const statement of statements(db.dialect.name)) await db.execute(statement).catch(explain);
  }
}

function explain(error: unknown): never {
  if (diagnose(error)?.number !== CANNOT_BE_PREPARED) throw error;
  throw new SemelError(
    "MySQL cannot make a procedure from a prepared statement, as Prisma Client sends it; " +
      "put the output of `semel-schema prisma mysql` in a migration, or run `semel migrate`",
  );
}
