// The real binary, and the real PostgreSQL.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import pg from "pg";

export const PACKAGE = resolve(import.meta.dirname, "../..");
const BINARY = resolve(PACKAGE, process.env.SEMEL_BIN ?? "../../target/debug/semel");

export const run = promisify(execFile);

export const semel = (...args) => run(BINARY, args);

/** Serves with these settings until the test ends, and gives the gateway's origin. */
export async function startSemel(t, settings, args, env) {
  assert.ok(existsSync(BINARY), `There is no ${BINARY}. Build it, or set SEMEL_BIN.`);
  const folder = mkdtempSync(join(tmpdir(), "semel-js-"));
  const file = join(folder, "semel.toml");
  writeFileSync(file, settings);
  const ports = ["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"];
  const child = spawn(BINARY, ["serve", "--config", file, ...ports, ...args], {
    env: { ...env, SEMEL_LOG_FORMAT: "json" },
  });
  const closed = once(child, "close");
  t.after(async () => {
    child.kill("SIGKILL");
    await closed;
    rmSync(folder, { recursive: true });
  });

  const log = [];
  return new Promise((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        log.push(line);
        if (line.includes('"message":"serving"')) resolve(`http://${JSON.parse(line).listen}`);
      });
    }
    closed.then(() => reject(new Error(`Semel stopped:\n${log.join("\n")}`)));
  });
}

export async function sql(connectionString, text) {
  const client = new pg.Client({ connectionString });
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

/** Gives the URL of an empty database, which is dropped when the test ends. */
export async function createDatabase(t) {
  const server = process.env.SEMEL_TEST_POSTGRES;
  assert.ok(server, "Set SEMEL_TEST_POSTGRES to a PostgreSQL URL that has no database name.");
  const name = `js_${randomUUID().replaceAll("-", "")}`;
  await sql(`${server}/postgres`, `CREATE DATABASE ${name}`);
  t.after(() => sql(`${server}/postgres`, `DROP DATABASE ${name} WITH (FORCE)`));
  return `${server}/${name}`;
}
