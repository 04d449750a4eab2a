// The schema that the package carries, and the manual's recipes for drizzle-kit and Prisma.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import mysql from "mysql2/promise";
import { once, SemelError } from "semel/server";
import { migrate, mysqlTables } from "semel/server/migrate";
import { example } from "../support/manual.js";
import { writeFiles } from "../support/project.js";
import { semel } from "../support/semel.js";
import { prismaClient, WAYS } from "./apps.js";
import { project, shell } from "./project.js";
import { Database, KINDS, MYSQL, POSTGRES } from "./servers.js";

const CLAIM = { name: "orders", caller: 7, key: "k" };

async function emptyDatabase(t, kind) {
  const database = await Database.empty(kind);
  t.after(() => database.close());
  return database;
}

const isDuplicate = async ({ connection }) => (await once(connection, CLAIM, () => 1)).duplicate;

async function assertBinaryReadsKey({ url }) {
  const scope = ["--scope=once:orders", "--caller=7", "--store", url];
  assert.match((await semel("keys", "show", "k", ...scope)).stdout, /done/);
}

test("with no library, Prisma can make each call through $queryRaw", async (t) => {
  const database = await emptyDatabase(t, POSTGRES);
  await migrate(database.connection);
  const prisma = prismaClient(database, 1);
  try {
    await prisma.$transaction([
      prisma.$queryRaw`SELECT * FROM semel.claim('orders', ${7}, ${"k"})`,
      prisma.$queryRaw`SELECT semel.send('receipts', ${"k"}, '{}', ${null})`,
      prisma.$queryRaw`SELECT semel.finish('orders', ${7}, ${"k"})`,
    ]);
  } finally {
    await prisma.$disconnect();
  }
  assert.equal(await isDuplicate(database), true);
});

for (const way of WAYS.filter(({ isSingle }) => !isSingle)) {
  test(`migrate on ${way.name} makes a schema that the binary takes, and is safe to repeat`, async (t) => {
    const database = await emptyDatabase(t, way.kind);
    const app = await way.open(database, 3);
    try {
      const [[version]] = await database.run("SELECT version()");
      if (way.isPrisma && way.kind === MYSQL && !version.includes("MariaDB")) {
        return await assert.rejects(migrate(app.db), /semel-schema prisma mysql/);
      }
      for (const isRepeat of [false, true]) {
        await migrate(app.db);
        assert.equal(await isDuplicate(database), isRepeat);
      }
    } finally {
      await app.close();
    }
    await assertBinaryReadsKey(database);
  });
}

test("a dump of MySQL gets its procedures back, and keeps its keys", async (t) => {
  const database = await emptyDatabase(t, MYSQL);
  for (const isRepeat of [false, true]) {
    await migrate(database.connection);
    assert.equal(await isDuplicate(database), isRepeat);
    await database.run("DROP PROCEDURE semel_claim");
  }
});

for (const kind of KINDS) {
  describe(kind.name, () => {
    const recipe = (text) => text.replace(" mysql ", ` ${kind.name} `);

    test("the schema of another release is left alone", async (t) => {
      const database = await emptyDatabase(t, kind);
      await migrate(database.connection);
      for (const [version, advice] of [
        [1, /`semel migrate`/],
        [99, /upgrade this package/],
      ]) {
        const table = `${kind.prefix}schema_version`;
        await database.run(`UPDATE ${table} SET version = ${version}, usable_from = ${version}`);
        const isAdvice = (error) => error instanceof SemelError && advice.test(error.message);
        await assert.rejects(migrate(database.connection), isAdvice);
      }
    });

    test("drizzle-kit makes the schema, and its push does not drop it", async (t) => {
      const database = await emptyDatabase(t, kind);
      const [dialect, core] = kind === MYSQL ? ["mysql", "mysql"] : ["postgresql", "pg"];
      const config = (filter) => ({
        "drizzle.config.js": `export default { ${filter} schema: "./schema.js",
          dialect: "${dialect}", dbCredentials: { url: "${database.url}" } };`,
      });
      const folder = project({
        ...config(kind === MYSQL ? example("node-drizzle-filter") : ""),
        "schema.js": `import { ${core}Table, text } from "drizzle-orm/${core}-core";
          export const notes = ${core}Table("notes", { body: text() });`,
      });
      await shell(folder, recipe(example("node-drizzle-migration")));
      assert.equal(await isDuplicate(database), false);

      await shell(folder, "drizzle-kit push --force");
      assert.equal(await database.count("notes"), 0);
      assert.equal(await isDuplicate(database), true);
      await assertBinaryReadsKey(database);

      if (kind !== MYSQL) return;
      writeFiles(folder, config(""));
      await shell(folder, "drizzle-kit push --force");
      await assert.rejects(database.count("semel_claims"), { code: "ER_NO_SUCH_TABLE" });
    });

    // The engine of Prisma Migrate is not in npm, so this sends the migration to the server whole.
    test("the migration for Prisma makes the schema, and is safe to repeat", async (t) => {
      const database = await emptyDatabase(t, kind);
      const folder = project({});
      await shell(folder, recipe(example("node-prisma-migration")));
      const [name] = readdirSync(`${folder}/prisma/migrations`);
      const script = readFileSync(`${folder}/prisma/migrations/${name}/migration.sql`, "utf8");
      const client = await (kind === MYSQL
        ? mysql.createConnection({ uri: database.url, multipleStatements: true })
        : database.connect());
      for (const isRepeat of [false, true]) {
        await client.query(script);
        assert.equal(await isDuplicate(database), isRepeat);
      }
      await client.end();
      await assertBinaryReadsKey(database);
    });
  });
}

test("Prisma takes the manual's settings, which name each of Semel's tables", async (t) => {
  const folder = project({
    "prisma.config.ts": example("node-prisma-config"),
    "prisma/schema.prisma": 'datasource db {\n provider = "mysql"\n}\n',
  });
  const database = await emptyDatabase(t, MYSQL);
  const { stdout } = await shell(folder, "prisma validate", { DATABASE_URL: database.url });
  assert.match(stdout, /is valid/);

  await semel("migrate", "--store", database.url);
  assert.deepEqual(mysqlTables.toSorted(), (await database.run("SHOW TABLES")).flat().toSorted());
});
