import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { tellStories } from "./stories.js";
import { ROOT, visit } from "./visit.js";

const server = process.env.SEMEL_TEST_POSTGRES;
assert.ok(server, "There is no PostgreSQL server; run scripts/test.");
let made = 0;

tellStories((t) => {
  const name = `shop_${process.pid}_${made++}`;
  execFileSync(join(ROOT, "scripts/postgres"), [
    "run",
    "psql",
    "-Xqc",
    `CREATE DATABASE ${name}`,
    `${server}/postgres`,
  ]);
  return visit(t, join(ROOT, "target/debug/shop"), [`--database=${server}/${name}`]);
});
