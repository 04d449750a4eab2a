// browser ──► wire ──► semel ──► shop, new for each test.

import assert from "node:assert/strict";
import { openBrowser } from "./browser.js";
import { bundle } from "./bundle.js";
import { until } from "./http.js";
import { startSemel } from "./semel.js";
import { startShop } from "./shop.js";
import { startWire } from "./wire.js";

export const MINUTE = 60_000;

export const html = (body) =>
  `<!doctype html><html lang="en"><meta charset="utf-8"><title>Shop</title>
   <script>addEventListener("pageshow", (event) => (window.cached = event.persisted))</script>${body}`;

export const CHECKOUT = {
  "/": html(`<form><input name="sku" value="tea"><button>Order</button></form>
             <script type="module" src="/checkout.js"></script>`),
  "/checkout.js": await bundle("checkout.js"),
  "/elsewhere": html("<p>Elsewhere"),
};

/** `top` and `gateway` are settings for those parts of Semel's file. */
export async function startWorld(
  t,
  { files = CHECKOUT, top = "", gateway = "", profile, hasTouch } = {},
) {
  const shop = await startShop(t, { ...files });
  const wire = await startWire(t);
  const settings = `${top}
    [gateway]
    caller = { ask = "${shop.origin}/whoami" }
    cors = ["${shop.origin}"]
    ${gateway}`;
  const startNode = () => startSemel(t, settings, ["--upstream", shop.origin]);
  const node = await startNode();
  wire.target = () => node;

  const world = {
    shop,
    wire,
    node,
    startNode,
    async startBrowser() {
      world.browser = await openBrowser(t, profile, hasTouch);
      await world.signIn("ann");
    },
    signIn: (value) =>
      world.browser.addCookies(
        ["127.0.0.1", "lan.test"].map((domain) => ({ name: "user", value, domain, path: "/" })),
      ),
    /** Opens a tab. The page reads `options` from its query. */
    async open(options = {}, origin = wire.origin) {
      const page = await world.browser.newPage();
      await page.goto(`${origin}/?${new URLSearchParams({ options: JSON.stringify(options) })}`);
      return page;
    },
    /** Moves the date of every tab on, and holds it there. Timers run as before. */
    async later(ms) {
      world.now = (world.now ?? Math.floor(Date.now() / 1000) * 1000) + ms;
      await world.browser.clock.setFixedTime(world.now);
      return world.now;
    },
    keys: () => wire.writes.map(({ key }) => key),
    skus: () => shop.orders.map(({ fields }) => fields.sku),
    /** Asks the gateway itself. */
    async stateOf(key, user = "ann") {
      const headers = { cookie: `user=${user}` };
      return (await (await fetch(`${node}/.semel/outcome?key=${key}`, { headers })).json()).state;
    },
  };
  await world.startBrowser();
  t.after(() => assert.deepEqual(world.browser.errors, [], "a page threw"));
  return world;
}

/** Waits until the page's form shows this state, and gives the outcome. */
export const shows = (page, state) =>
  until(() =>
    page.evaluate((state) => {
      const outcome = window.guard?.getState().outcome;
      return outcome?.state === state && outcome;
    }, state),
  );

/** Waits until the page lists this many submissions, and gives them. */
export const lists = (page, count) =>
  until(() =>
    page.evaluate((count) => {
      const { unconfirmed } = window.client.getState();
      return window.changes > 0 && unconfirmed.length === count && unconfirmed;
    }, count),
  );

/** Waits until the page has been told of an outcome, and gives all that it has been told. */
export const hears = (page) =>
  until(() => page.evaluate(() => window.heard?.length > 0 && window.heard));

export async function order(page, sku) {
  if (sku) await page.fill("[name=sku]", sku);
  await page.click("form button");
}

export const answer = (page, choice) => page.click(`dialog [value=${choice}]`);

/** Submits, and stops waiting once the browser has sent the request. */
export async function orderAndGiveUp({ wire }, page, sku) {
  const before = wire.writes.length;
  await order(page, sku);
  await until(() => wire.writes.length > before);
  // The form may learn the outcome a moment later, so a poll could miss what it shows first.
  const outcome = await page.evaluate(() => {
    window.guard.abort();
    return window.submitting;
  });
  assert.equal(outcome.state, "unknown");
  return outcome;
}

/** Leaves an order placed, and its answer held back until the function that this gives is called. */
export async function orderUnanswered(world, page, sku) {
  const { shop } = world;
  const before = shop.orders.length;
  const release = shop.hold();
  await orderAndGiveUp(world, page, sku);
  await until(() => shop.orders.length > before);
  return release;
}

export const retry = (page) => page.evaluate(() => window.guard.retry());

export function assertHas(actual, expected) {
  const found = Object.fromEntries(Object.keys(expected).map((name) => [name, actual?.[name]]));
  assert.deepEqual(found, expected);
}

/** Every row of the table, by its user. */
export const stored = (page) =>
  page.evaluate(async () => {
    const done = (request) => new Promise((ok) => (request.onsuccess = () => ok(request.result)));
    const database = await done(indexedDB.open("semel"));
    const store = database.transaction("submissions.v1").objectStore("submissions.v1");
    const [users, rows] = await Promise.all([done(store.getAllKeys()), done(store.getAll())]);
    database.close();
    return Object.fromEntries(users.map((user, index) => [user, rows[index]]));
  });
