// Uploads that are far larger than what Semel keeps in memory.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { form, shopWith } from "./apps/node/shop.js";
import { makeFolder } from "./support/process.js";
import { storiesOf } from "./support/stories.js";
import { gate } from "./support/wait.js";
import { isWrite } from "./support/wire.js";

/** With no script, only the app's own cookies tell one browser from another. */
const SESSION = [["session", "b1946ac92492d2347c6235b4d2611184"]];

const body = form('enctype="multipart/form-data"', `<input type="file" name="file">`);
const story = storiesOf({ shop: shopWith({ body }) });

/** Fills in the form with a file of so many megabytes, and gives the row that it should make. */
async function attach({ visitor, fillOrder }, t, megabytes) {
  const path = join(makeFolder(t), "upload.bin");
  const hash = createHash("sha256");
  for (let count = 0; count < megabytes; count++) {
    const bytes = randomBytes(1_000_000);
    hash.update(bytes);
    appendFileSync(path, bytes);
  }
  await fillOrder();
  await visitor.page.setInputFiles("[name=file]", path);
  return [
    ["item", "tea"],
    ["file", hash.digest("hex")],
  ];
}

async function arrivesOnce(world, row) {
  await world.visitor.sees("Order 1 is placed");
  await world.settle();
  assert.deepEqual(world.shop.rows, [row]);
}

describe("an upload", () => {
  story(
    "without Semel, arrives twice after a double click",
    async (world, t) => {
      const row = await attach(world, t, 12);
      await world.doubleClick();
      await world.settle();
      assert.deepEqual(world.shop.rows, [row, row]);
    },
    { withoutSemel: true },
  );

  for (const javaScriptEnabled of [true, false]) {
    story(
      `of 200 MB arrives once and whole after a double click, in bounded memory, with JavaScript ${javaScriptEnabled ? "on" : "off"}`,
      async (world, t) => {
        await world.visitor.setCookies(SESSION);
        const row = await attach(world, t, 200);
        const before = world.semel.peakMemory();
        await world.doubleClick();
        await arrivesOnce(world, row);
        const growth = world.semel.peakMemory() - before;
        assert.ok(growth < 64, `Semel's memory grew by ${growth} MiB.`);
      },
      { context: { javaScriptEnabled } },
    );
  }

  story(
    "arrives once if a second click's copy is whole only long after the first, with JavaScript off",
    async (world, t) => {
      await world.visitor.setCookies(SESSION);
      const row = await attach(world, t, 2);
      const slow = world.inner.hold();
      await world.visitor.click("#send");
      await slow.reached();
      const [begun, resumed] = [gate(), gate()];
      world.outer.intercept(isWrite, async ({ forward, relay }) => {
        const reply = await forward([
          async function* stall(chunks) {
            for await (const bytes of chunks) {
              yield bytes;
              begun.open();
              await resumed.opened;
            }
          },
        ]);
        relay(reply);
      });
      await world.visitor.clickAgain();
      await begun.opened;
      slow.release();
      // A form that starts to arrive this long after a write has ended is a new write.
      await sleep(4000);
      resumed.open();
      await arrivesOnce(world, row);
    },
    { context: { javaScriptEnabled: false } },
  );

  story("arrives once and whole if it is sent again while it is half sent", async (world, t) => {
    const row = await attach(world, t, 24);
    const half = gate();
    const mend = world.outer.intercept(isWrite, ({ forward }) => {
      mend();
      forward([
        async function* stall(chunks) {
          let sent = 0;
          for await (const bytes of chunks) {
            if (sent < 12_000_000) yield bytes;
            else half.open();
            sent += bytes.length;
          }
          await gate().opened;
        },
      ]);
    });
    await world.visitor.click("#send");
    await half.opened;
    await world.pressUntilSent();
    await arrivesOnce(world, row);
  });

  story("arrives once after a lost response and F5", async (world, t) => {
    const row = await attach(world, t, 12);
    await world.sendAndLose();
    await world.visitor.reload();
    await arrivesOnce(world, row);
  });

  story(
    "that is larger than `max_spool` still arrives whole",
    async (world, t) => {
      const row = await attach(world, t, 24);
      await world.visitor.click("#send");
      await arrivesOnce(world, row);
    },
    { settings: '[gateway.forms]\nmax_spool = "16 MiB"' },
  );
});
