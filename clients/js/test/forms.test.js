// The script for server-rendered pages, with the manual's page and route.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { back, backFromCache } from "./support/browser.js";
import { gate, until } from "./support/http.js";
import { example } from "./support/manual.js";
import { MINUTE, answer, hears, html, order, startWorld, stored } from "./support/world.js";

const PAGE = example("html", "forms.js");
const SCRIPT = /<script.*<\/script>/.exec(PAGE)[0];
// An outcome comes in one event, and another event may follow at once. So `told` is only good for the list.
const LISTEN = `<script>
  window.heard = [];
  document.addEventListener("semel", ({ detail: { settled, ...told } }) => {
    window.told = told;
    if (settled) heard.push(settled);
  });
</script>`;

async function openShop(t, body = PAGE, { holdsDate = true } = {}) {
  const files = {
    "/": html(LISTEN + body),
    "/semel/forms.js": readFileSync(new URL(import.meta.resolve("semel/forms.js")), "utf8"),
  };
  const world = await startWorld(t, { files, gateway: example("toml", "csrf_token") });
  if (holdsDate) await world.later(0);
  /** The next order is answered with a page, once `ready` is. */
  const thank = (ready) =>
    world.shop.next(async ({ place, answer }) => {
      const { order } = place();
      await ready?.();
      answer(200, html(`${LISTEN}${SCRIPT}<h1>Order ${order}</h1>`));
    });
  return { ...world, thank, page: await world.open() };
}

const reads = (page, heading) => page.waitForSelector(`h1:text-is("${heading}")`);
const hasState = (page, state) => page.waitForSelector(`form[data-semel-state=${state}]`);

/** Waits for a receipt that lists nothing. It may not hear the outcome: the form's page can learn it first. */
async function hasReceipt(page) {
  await reads(page, "Order 1");
  await page.waitForFunction(() => window.told?.unconfirmed.length === 0);
}

test("a form is submitted once however it is pressed, with its key in a field", async (t) => {
  const { page, shop, wire, thank, node } = await openShop(t);
  let presses = 0;
  wire.target = ({ headers }) => ((presses += headers["x-state"] === "pendingtrue"), node);
  thank(() => ((presses = 0), until(() => presses > 5)));
  // Playwright cannot reach a page that is navigating, so the page presses on by itself.
  await page.evaluate(() => {
    const [form] = document.forms;
    setInterval(async () => {
      form.querySelector("button").click();
      form.sku.value += "!";
      form.requestSubmit();
      const busy = form.querySelector("button").ariaDisabled;
      await fetch("/pressed", { headers: { "x-state": form.dataset.semelState + busy } });
    }, 20);
  });

  await reads(page, "Order 1");
  assert.equal(wire.writes.length, 1);
  assert.deepEqual(shop.orders[0].fields, { sku: "tea", attemptId: shop.orders[0].key });
});

test("Back through the cache finds a live button and no key, and orders anew", async (t) => {
  const { page, thank, keys, skus, later, browser } = await openShop(t);
  // Chromium drops a cached page when a message comes for it. Here it stays, and misses the message.
  await browser.addInitScript(() => (BroadcastChannel.prototype.postMessage = () => {}));
  thank();
  await order(page);
  await hasReceipt(page);
  await backFromCache(page);
  await later(MINUTE);
  await hasState(page, "done");
  assert.equal(await page.locator("[aria-disabled], form[data-semel] [name=attemptId]").count(), 0);

  thank();
  await order(page, "coffee");
  await reads(page, "Order 2");
  assert.equal(new Set(keys()).size, 2);
  assert.deepEqual(skus(), ["tea", "coffee"]);
});

for (const [receipt, choice, heading, orders] of [
  ["prompt", "same", "Order 1", 1],
  ["prompt", "new", "Order 2", 2],
  ["late", "same", "Order 1", 1],
  ["late", "new", "Order 2", 2],
]) {
  test(`the same product after Back from a ${receipt} receipt is asked about, and "${choice}" shows ${heading}`, async (t) => {
    const { page, thank, shop, later, keys, wire, node } = await openShop(t);
    if (receipt === "late") {
      // Playwright cannot reach a page that is navigating, so the page says when it knows.
      const learned = gate();
      wire.target = ({ url }) => (url === "/learned" && learned.open(), node);
      await page.evaluate(() =>
        document.addEventListener("semel", ({ detail }) => detail.settled && fetch("/learned")),
      );
      wire.next(async ({ forward, relay }) => {
        const [answer] = await Promise.all([forward(), learned.opened]);
        relay(answer);
      });
    }
    thank();
    await order(page);
    await hasReceipt(page);
    await back(page);
    await page.waitForSelector("form[data-semel]");
    // Only now, since the date of a page in the back/forward cache cannot be moved.
    await later(MINUTE);

    thank();
    await order(page);
    await answer(page, choice);
    await reads(page, heading);
    assert.equal(shop.orders.length, orders);
    assert.equal(shop.orders[1]?.fields["Semel-Confirm"], orders > 1 ? keys()[0] : undefined);
  });
}

test("after a proxy's error page, Back and submit send the same key", async (t) => {
  const { page, thank, wire, keys, later, shop } = await openShop(t);
  wire.next(({ response }) => {
    response.writeHead(504, { "content-type": "text/html" }).end("<h1>Timeout</h1>");
  });
  await order(page);
  await reads(page, "Timeout");
  await backFromCache(page);
  await later(MINUTE);
  await hasState(page, "unknown");

  thank();
  await order(page);
  await reads(page, "Order 1");
  assert.deepEqual(keys(), [keys()[0], keys()[0]]);
  assert.equal(shop.orders.length, 1);
});

for (const [how, choice, heading, skus] of [
  ["the cache", "same", "This was sent before with other details", ["tea"]],
  ["the cache", "new", "Order 2", ["tea", "coffee"]],
  ["a new load", "same", "This was sent before with other details", ["tea"]],
]) {
  test(`after a lost answer and Back through ${how}, an edit is asked about: "${choice}"`, async (t) => {
    // Playwright's clock would hide how a page was reached.
    const world = await openShop(t, PAGE, { holdsDate: false });
    const { page, thank, wire } = world;
    wire.next(async ({ forward, response }) => {
      (await forward()).resume();
      // Long enough for the waiting page to learn the outcome by itself.
      if (choice === "new") await until(() => wire.calls.includes("outcome"));
      response.writeHead(504, { "content-type": "text/html" }).end("<h1>Timeout</h1>");
    });
    await order(page);
    await reads(page, "Timeout");
    // A message for a cached page makes Chromium drop it.
    if (how !== "the cache")
      await page.evaluate(() => new BroadcastChannel("semel:ann").postMessage(null));
    await until(async () => (await world.stateOf(world.keys()[0])) === "done");
    await back(page);
    await until(() =>
      page
        .evaluate(
          () =>
            window.told?.unconfirmed.length === 0 &&
            document.forms[0].dataset.semelState !== "pending" &&
            sessionStorage["semel:ann"].includes("done"),
        )
        .catch(() => {}),
    );
    t.diagnostic(`cached: ${await page.evaluate(() => window.cached)}`);

    thank();
    await order(page, "coffee");
    assert.match(await page.textContent("dialog"), /it went through:Your order/);
    await answer(page, choice);
    await reads(page, heading);
    assert.deepEqual(world.skus(), skus);
  });
}

test("a form's own token does not make the same order look like another", async (t) => {
  const token = `<script>document.forms[0].csrf_token.value = Math.random()</script>`;
  const form = PAGE.replace("<button>", `<input type="hidden" name="csrf_token"><button>`);
  const { page, shop, open, later } = await openShop(t, form + token);
  shop.hold();
  await page.evaluate(() => document.forms[0].requestSubmit());
  await until(() => shop.orders.length);
  await page.close();
  await later(MINUTE);

  const next = await open();
  await order(next);
  await answer(next, "cancel");
  assert.equal(shop.requests.length, 1);
});

test("a later page lists the submission, and hears its outcome", async (t) => {
  const { page, shop, wire, open } = await openShop(t);
  const release = shop.hold();
  await page.evaluate(() => document.forms[0].requestSubmit());
  await until(() => shop.orders.length);
  await page.close();

  const next = await open();
  await next.waitForFunction(() => window.told?.unconfirmed[0]?.summary === "Your order");
  release();
  assert.equal((await hears(next))[0].state, "done");
  assert.equal(wire.writes.length, 1);
});

test("files, the pressed button and awkward names arrive, and secrets are not digested", async (t) => {
  const { page, thank, shop, open } = await openShop(
    t,
    `${SCRIPT}<form method="post" action="/drafts" data-semel>
      <input name="action" value="a"><input name="submit" value="b"><input name="attemptId" value="stale">
      <input name="pin" type="password"><input name="card" autocomplete="cc-number"><input name="slip" type="file">
      <button name="plan" value="now" formaction="/orders" formenctype="multipart/form-data">Order</button>
    </form>`,
  );
  const send = async (page, pin) => {
    await page.fill("[name=pin]", pin);
    await page.fill("[name=card]", pin);
    const file = { name: "slip.txt", mimeType: "text/plain", buffer: Buffer.from("paid") };
    await page.setInputFiles("[name=slip]", file);
    await order(page);
  };
  thank();
  await send(page, "1234");
  await reads(page, "Order 1");
  const { path, fields, key } = shop.orders[0];
  assert.equal(path, "/orders");
  const sent = {
    action: "a",
    submit: "b",
    pin: "1234",
    card: "1234",
    slip: "slip.txt: paid",
    plan: "now",
  };
  assert.deepEqual(fields, { ...sent, attemptId: key });
  assert.notEqual(key, "stale");

  const second = await open();
  await send(second, "9999");
  await second.waitForURL("**/orders");
  assert.equal((await stored(second)).ann.length, 1);
  assert.equal(shop.orders.length, 1);
});

test("unmarked forms, searches and a submit that the page prevents are left alone", async (t) => {
  const { page, shop, thank } = await openShop(
    t,
    `${SCRIPT}<form method="post" action="/orders" data-semel onsubmit="return false"><button id="no"></button></form>
    <form action="/" data-semel><button id="search" name="q" value="tea"></button></form>
    <form method="post" action="/orders"><button id="plain" name="sku" value="tea"></button></form>`,
  );
  await page.click("#no");
  assert.equal(await page.locator("[data-semel-state]").count(), 0);
  await page.click("#search");
  await page.waitForURL("**/?q=tea");
  thank();
  await page.click("#plain");
  await reads(page, "Order 1");
  assert.deepEqual(shop.orders[0].fields, { sku: "tea" });
});
