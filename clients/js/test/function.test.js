// A function in place of the gateway, with scripted results. `next.test.js` has a real one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "./support/http.js";
import {
  MINUTE,
  answer,
  assertHas,
  hears,
  lists,
  retry,
  shows,
  startWorld,
} from "./support/world.js";

/** A page whose `send`, `check` and `abandon` are these functions of the test's own. */
async function openWith(t, functions) {
  const world = await startWorld(t);
  await world.later(0);
  const page = await world.open({ user: "nobody" });
  const sent = [];
  const { send, ...questions } = functions;
  await page.exposeFunction(
    "send",
    (input, key) => (sent.push({ key, ...input }), send(sent.length)),
  );
  for (const [name, work] of Object.entries(questions)) await page.exposeFunction(name, work);

  const start = () =>
    page.evaluate(() => {
      const { check, abandon } = window;
      const ask = window.createPrompt();
      window.client = window.createClient({ user: "ann", ask, check, abandon, keepKeys: 3600 });
      window.client.subscribe((settled) => settled && window.heard.push(settled));
      const send = (input, { key }) => window.send(input, key);
      window.guard = window.client.guard({ name: "checkout", send });
      window.guard.subscribe(() => {});
    });
  await start();
  const reload = () => page.reload().then(start);
  const submit = (sku) => page.evaluate((sku) => void window.guard.submit({ sku }), sku);
  return { ...world, page, sent, reload, submit };
}

const lost = () => Promise.reject(new Error("The connection broke"));

test("a throw, no result and a result with no state are each unknown, under one key", async (t) => {
  const results = [
    lost,
    () => {},
    () => ({ ok: true }),
    () => ({ state: "done", duplicate: true }),
  ];
  const { page, sent, submit, wire } = await openWith(t, { send: (n) => results[n - 1]() });
  await submit("tea");
  await shows(page, "unknown");
  assert.equal(sent.length, 1);
  assertHas(await retry(page), { state: "unknown" });
  assertHas(await retry(page), { state: "unknown" });
  assertHas(await retry(page), { state: "done", duplicate: true });
  assert.deepEqual(sent, Array(4).fill(sent[0]));
  assert.deepEqual(wire.calls, []);
});

test("the app's own check settles a submission after a reload", async (t) => {
  let state = "not-done";
  const check = ({ key, name }) => ({ state, body: { key, name } });
  const { page, sent, submit, reload } = await openWith(t, { send: lost, check });
  await submit("tea");
  await shows(page, "unknown");
  await reload();
  await lists(page, 1);
  state = "done";
  assertHas((await hears(page))[0], {
    state: "done",
    body: { key: sent[0].key, name: "checkout" },
  });
  assert.equal(sent.length, 1);
});

test("with no way to abandon a key, not-done settles nothing and an edit is asked about", async (t) => {
  const check = () => ({ state: "not-done" });
  const { page, sent, submit, later } = await openWith(t, { send: lost, check });
  await submit("tea");
  await shows(page, "unknown");
  await later(5 * MINUTE);
  await submit("coffee");
  await answer(page, "cancel");
  await shows(page, "unknown");
  await lists(page, 1);
  assert.equal(sent.length, 1);
});

test("the app's own abandon lets an edit go ahead", async (t) => {
  const abandoned = [];
  const { page, sent, submit } = await openWith(t, {
    send: (n) => (n === 1 ? lost() : { state: "done" }),
    abandon: ({ key }) => (abandoned.push(key), { state: "void" }),
  });
  await submit("tea");
  await shows(page, "unknown");
  await submit("coffee");
  await shows(page, "done");
  assert.deepEqual(abandoned, [sent[0].key]);
  assert.notEqual(sent[1].key, sent[0].key);
});

test("a key that is older than keepKeys is not sent again", async (t) => {
  const { page, sent, submit, later } = await openWith(t, { send: lost });
  await submit("tea");
  await shows(page, "unknown");
  await later(60 * MINUTE);
  assertHas(await retry(page), { state: "unknown", expired: true });
  assert.equal(sent.length, 1);
});

test("a function that never returns can be given up on", async (t) => {
  const { page, sent, submit } = await openWith(t, { send: () => new Promise(() => {}) });
  await submit("tea");
  await until(() => sent.length);
  await page.evaluate(() => window.guard.abort());
  assertHas(await shows(page, "unknown"), { key: sent[0].key });
});
