// After no answer: Retry, an edit, and a key that has outlived the server's memory.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gate, until } from "./support/http.js";
import {
  MINUTE,
  answer,
  assertHas,
  hears,
  lists,
  order,
  orderAndGiveUp,
  orderUnanswered,
  retry,
  shows,
  startWorld,
} from "./support/world.js";

function assertSameRequests({ writes }) {
  assert.ok(writes.length > 1);
  assert.equal(new Set(writes.map(({ key, body }) => key + body)).size, 1);
}

/** Leaves the page with no way to hear an outcome but by asking to abandon its key. */
const deafen = ({ blocked }) => blocked.add("outcome").add("events");

test("no answer in 15 s is unknown, and Retry sends the same key and body", async (t) => {
  const { shop, wire, browser, open } = await startWorld(t);
  await browser.clock.install();
  const page = await open();
  await browser.clock.pauseAt(Date.now() + MINUTE);
  wire.swallow();
  await order(page);
  await until(() => wire.writes.length);
  await browser.clock.runFor(14_999);
  await lists(page, 1);
  assert.ok(await page.evaluate(() => window.guard.getState().pending));
  await browser.clock.runFor(1);
  await shows(page, "unknown");
  assert.equal(
    await page.evaluate(() => window.guard.getState().outcome.error.name),
    "TimeoutError",
  );

  await page.fill("input", "coffee");
  assertHas(await retry(page), { state: "done", duplicate: false });
  assertSameRequests(wire);
  assert.equal(shop.orders.length, 1);
});

for (const status of [500, 504]) {
  test(`a ${status} is unknown, and Retry does not run it again`, async (t) => {
    const { shop, wire, open } = await startWorld(t);
    const page = await open();
    shop.next(({ place, answer }) => answer(status, place()));
    await order(page);
    assertHas(await shows(page, "unknown"), { status });
    assert.equal(wire.writes.length, 1);

    assertHas(await retry(page), { state: "unknown", status: 409 });
    assertSameRequests(wire);
    assert.equal(shop.requests.length, 1);
    await lists(page, 1);
  });
}

test("an abort is unknown, and submitting the same again is a retry", async (t) => {
  const world = await startWorld(t);
  const { shop, wire } = world;
  const page = await world.open();
  const release = await orderUnanswered(world, page);
  await order(page);
  await until(() => wire.writes.length === 2);
  release();

  assertHas(await shows(page, "done"), { body: { order: 1 }, duplicate: true });
  assertSameRequests(wire);
  assert.equal(shop.orders.length, 1);
});

test("an outcome that is pushed while the answer is lost is not lost with it", async (t) => {
  const { wire, open } = await startWorld(t);
  const page = await open();
  const deliver = wire.swallow();
  await order(page);
  await lists(page, 1);
  await until(() => wire.writes.length);
  await deliver();
  await hears(page);
  await page.evaluate(() => window.guard.abort());
  assertHas(await shows(page, "done"), { body: { order: 1 } });
});

test("a key that another tab abandons while its form still waits is shown as not done", async (t) => {
  const world = await startWorld(t);
  const page = await world.open();
  const deliver = world.wire.swallow();
  await order(page);
  await lists(page, 1);
  await until(() => world.wire.writes.length);
  const other = await world.open();
  await other.evaluate(() => {
    Object.defineProperty(navigator, "onLine", { value: false });
    // As on plain HTTP, this tab cannot tell that the first is still sending.
    Object.defineProperty(navigator, "locks", { value: undefined });
    dispatchEvent(new Event("offline"));
  });
  assertHas((await hears(page))[0], { state: "not-done" });

  await page.evaluate(() => window.guard.abort());
  await shows(page, "not-done");
  assert.equal((await deliver()).statusCode, 410);
  assert.deepEqual(world.skus(), []);
});

test("an edit abandons the old key first, so the old request can no longer run", async (t) => {
  const world = await startWorld(t);
  const page = await world.open();
  const deliver = world.wire.swallow();
  await orderAndGiveUp(world, page);
  await order(page, "coffee");
  assertHas(await shows(page, "done"), { summary: "One coffee", edited: undefined });

  assert.equal((await deliver()).statusCode, 410);
  assert.deepEqual(world.skus(), ["coffee"]);
  await lists(page, 0);
});

test("an edit of an order that turns out done says so, and sends nothing", async (t) => {
  const world = await startWorld(t);
  deafen(world.wire);
  const page = await world.open();
  const deliver = world.wire.swallow();
  await orderAndGiveUp(world, page);
  await deliver();

  await order(page, "coffee");
  const told = { summary: "One tea", body: { order: 1 }, duplicate: true, edited: true };
  assertHas(await shows(page, "done"), told);
  assert.equal(world.wire.writes.length, 1);
  assert.deepEqual(world.skus(), ["tea"]);
});

test("an edit of an order that turns out declined is sent", async (t) => {
  const world = await startWorld(t);
  deafen(world.wire);
  const page = await world.open();
  const deliver = world.wire.swallow();
  await orderAndGiveUp(world, page);
  world.shop.refuse(402);
  await deliver();

  await order(page, "coffee");
  await shows(page, "done");
  assert.deepEqual(world.skus(), ["coffee"]);
});

test("an edit of an order that is still running is sent only on the user's word", async (t) => {
  const world = await startWorld(t);
  const page = await world.open();
  const release = await orderUnanswered(world, page);
  await order(page, "coffee");
  await answer(page, "cancel");
  assertHas(await shows(page, "unknown"), { summary: "One tea", edited: true });
  assert.equal(world.wire.writes.length, 1);

  await order(page);
  await answer(page, "new");
  assertHas(await shows(page, "done"), { summary: "One coffee" });
  release();
  assert.deepEqual(world.skus(), ["tea", "coffee"]);
});

test("an edit that is the same order goes on with the first, as it was sent", async (t) => {
  const world = await startWorld(t);
  world.wire.blocked.add("abandon");
  const page = await world.open();
  world.wire.swallow();
  await orderAndGiveUp(world, page);
  await order(page, "coffee");
  await answer(page, "same");

  assertHas(await shows(page, "done"), { summary: "One tea", edited: true });
  assertSameRequests(world.wire);
  assert.deepEqual(world.skus(), ["tea"]);
});

test("a refusal of the retry is final only once the first try cannot run", async (t) => {
  const world = await startWorld(t);
  const { shop, wire } = world;
  const page = await world.open();
  const deliver = wire.swallow();
  await orderAndGiveUp(world, page);

  wire.blocked.add("abandon");
  shop.refuse(429);
  assertHas(await retry(page), { state: "unknown", status: 429 });
  wire.blocked.clear();
  shop.refuse(429);
  assertHas(await retry(page), { state: "not-done", status: 429 });
  assert.equal((await deliver()).statusCode, 410);

  assertHas(await retry(page), { state: "done" });
  assert.equal(new Set(world.keys()).size, 2);
  assert.equal(shop.orders.length, 1);
});

test("a retry whose key has been made void is not done, and the next has a new key", async (t) => {
  const { shop, node, open, keys } = await startWorld(t);
  const page = await open();
  shop.refuse(429);
  await order(page);
  const { key } = await shows(page, "not-done");
  const headers = { cookie: "user=ann", "content-type": "application/json" };
  await fetch(`${node}/.semel/abandon`, { method: "POST", headers, body: JSON.stringify({ key }) });

  assertHas(await retry(page), { state: "not-done", status: 410 });
  assertHas(await retry(page), { state: "done" });
  assert.equal(new Set(keys()).size, 2);
  assert.equal(shop.orders.length, 1);
});

test("a request that never arrived is abandoned in the end, and told as not done", async (t) => {
  const world = await startWorld(t);
  await world.later(0);
  const page = await world.open();
  const deliver = world.wire.swallow();
  await orderAndGiveUp(world, page);
  await until(() => world.wire.streams.open);
  assert.ok(!world.wire.calls.includes("abandon"));

  await world.later(2 * MINUTE);
  await page.reload();
  assertHas((await hears(page))[0], { state: "not-done", summary: "One tea" });
  assert.equal((await deliver()).statusCode, 410);
  assert.deepEqual(world.shop.requests, []);
});

test("a submission that is older than keep_keys is neither resent nor called not done", async (t) => {
  const world = await startWorld(t, { top: 'keep_keys = "1s"\nkeep_bodies = "1s"' });
  const { shop, wire } = world;
  deafen(wire);
  await world.later(0);
  const page = await world.open();
  const deliver = wire.swallow();
  const { key } = await orderAndGiveUp(world, page);
  await deliver();
  await until(async () => (await world.stateOf(key)) === "not-done");
  await world.later(5 * MINUTE);
  wire.blocked.clear();

  assertHas(await retry(page), { state: "unknown", expired: true });
  await page.reload();
  assertHas((await lists(page, 1))[0], { key, expired: true });
  await order(page);
  await answer(page, "same");
  assertHas(await shows(page, "unknown"), { expired: true });
  assert.equal(wire.writes.length, 1);
  assert.equal(shop.orders.length, 1);
  assert.deepEqual(await page.evaluate(() => window.heard), []);

  await page.evaluate((key) => window.client.dismiss(key), key);
  await lists(page, 0);
});

for (const [where, crosses] of [
  ["its own origin", false],
  ["another origin", true],
]) {
  test(`a clock that is set back does not make a forgotten key fresh, with the gateway on ${where}`, async (t) => {
    const world = await startWorld(t, { top: 'keep_keys = "3s"\nkeep_bodies = "1s"' });
    const { shop, wire } = world;
    // The device's date stands still from here, while the gateway's moves on.
    await world.later(60 * MINUTE);
    const page = await (crosses ? world.open({ gateway: wire.origin }, shop.origin) : world.open());
    const delivered = gate();
    wire.next(({ forward }) => (deafen(wire), delivered.open(forward())));
    const { key } = await orderAndGiveUp(world, page);
    await delivered.opened;
    await until(async () => (await world.stateOf(key)) === "not-done");
    wire.blocked.clear();

    assertHas(await retry(page), { state: "unknown", expired: true });
    assert.equal(shop.orders.length, 1);
  });
}

test("a device whose clock is a year behind can still retry", async (t) => {
  const world = await startWorld(t);
  await world.later(-365 * 24 * 60 * MINUTE);
  const page = await world.open();
  world.wire.swallow();
  await orderAndGiveUp(world, page);
  assertHas(await retry(page), { state: "done" });
  assertSameRequests(world.wire);
});

test("a new token or captcha is no edit, and the retry carries it under the old key", async (t) => {
  const world = await startWorld(t);
  const page = await world.open();
  const submit = (fresh) =>
    page.evaluate((fresh) => {
      window.guard.submit({ sku: "tea", _csrf: fresh, "g-recaptcha-response": fresh });
    }, fresh);
  world.wire.swallow();
  await submit("first");
  await until(() => world.wire.writes.length);
  await page.evaluate(() => window.guard.abort());
  const { key } = await shows(page, "unknown");

  await submit("second");
  assertHas(await shows(page, "done"), { key, edited: undefined });
  assert.deepEqual(
    world.shop.orders.map(({ fields }) => fields._csrf),
    ["second"],
  );
});
