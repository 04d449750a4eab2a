// An app with no protection of its own: each request that it accepts is one more order.

import { buffer } from "node:stream/consumers";
import { gate, serve } from "./http.js";

const TYPES = { js: "text/javascript" };

async function parse(request) {
  const type = request.headers["content-type"] ?? "";
  const body = new Response(await buffer(request), { headers: { "content-type": type } });
  if (!type) return {};
  if (type.includes("json")) return body.json();
  const fields = {};
  for (const [name, value] of await body.formData()) {
    fields[name] = typeof value === "string" ? value : `${value.name}: ${await value.text()}`;
  }
  return fields;
}

/** `files` maps each path that can be fetched to its text. */
export async function startShop(t, files) {
  const script = [];
  const shop = {
    /** Every write that reached the app. */
    requests: [],
    /** Those that had an effect. */
    orders: [],
    files,
    /** Answers the next write by `handler({ place, answer, request })`, in place of 201. */
    next: (handler) => void script.push(handler),
    /** Has the next write refused, with no effect. */
    refuse: (...args) => shop.next(({ answer }) => answer(...args)),
    /** Places the next order, and holds its answer back until the function that it gives is called. */
    hold() {
      const { opened, open } = gate();
      shop.next(async ({ place, answer }) => {
        const order = place();
        await opened;
        answer(201, order);
      });
      return open;
    },
  };

  shop.origin = await serve(t, async (request, response) => {
    const { pathname } = new URL(request.url, "http://shop");
    const { headers } = request;
    const answer = (status, body = {}, more = {}) => {
      const isText = typeof body === "string";
      const type = isText ? "text/html; charset=utf-8" : "application/json";
      response.writeHead(status, { "content-type": type, ...more });
      response.end(isText ? body : JSON.stringify(body));
    };

    if (request.method !== "GET") {
      const fields = await parse(request);
      const seen = { path: pathname, key: headers["idempotency-key"], fields, headers };
      shop.requests.push(seen);
      const place = () => ({ order: shop.orders.push(seen) });
      const handler = script.shift() ?? (() => answer(201, place()));
      return handler({ place, answer, request: seen });
    }
    if (pathname === "/whoami") {
      const [, user] = /(?:user=|Bearer )(\w+)/.exec(headers.authorization ?? headers.cookie) ?? [];
      return user ? answer(200, {}, { "semel-caller": user }) : answer(401);
    }
    if (!(pathname in files)) return answer(404);
    const type = TYPES[pathname.split(".").pop()];
    answer(200, files[pathname], type && { "content-type": type });
  });
  return shop;
}
