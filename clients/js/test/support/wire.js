// The network between the browser and the gateway. It notes what passes, and fails when told to.

import { request as send } from "node:http";
import { buffer } from "node:stream/consumers";
import { serve } from "./http.js";

export async function startWire(t) {
  const script = [];
  const wire = {
    /** The gateway that gets a request. */
    target: () => "",
    /** Each write that the browser sent, but for those to Semel's own routes. */
    writes: [],
    /** The name of each of Semel's own routes that it called. */
    calls: [],
    /** Those of Semel's own routes that cannot be reached. */
    blocked: new Set(),
    streams: { open: 0, opened: 0, heard: "" },
    /** Gives the next write to `handler({ forward, relay, response })`. */
    next: (handler) => void script.push(handler),
    /** The next write is neither delivered nor answered. It gives a function that delivers it after all. */
    swallow() {
      let late;
      wire.next(({ forward }) => (late = forward));
      return () => late();
    },
  };

  wire.origin = await serve(t, async (request, response) => {
    const { method, url, headers } = request;
    const body = await buffer(request);
    const forward = () =>
      new Promise((resolve) => {
        const onward = send(wire.target(request) + url, { method, headers, agent: false }, resolve);
        onward.on("error", () => response.destroy()).end(body);
      });
    const relay = (answer) => {
      response.writeHead(answer.statusCode, { ...answer.headers, connection: "keep-alive" });
      answer.on("error", () => response.destroy()).pipe(response);
      if (url.startsWith("/.semel/events"))
        answer.on("data", (text) => (wire.streams.heard += text));
      if (response.closed) answer.destroy();
      response.on("close", () => answer.destroy());
    };

    const [, route] = /^\/\.semel\/(\w+)/.exec(url) ?? [];
    if (route && method !== "OPTIONS") {
      wire.calls.push(route);
      if (wire.blocked.has(route)) return response.writeHead(502).end();
      if (route === "events") {
        wire.streams.open++;
        wire.streams.opened++;
        response.on("close", () => wire.streams.open--);
      }
    } else if (method !== "GET" && method !== "OPTIONS") {
      const key = headers["idempotency-key"] ?? new URLSearchParams(`${body}`).get("attemptId");
      wire.writes.push({ key, body: `${body}`, headers });
      if (script.length) return script.shift()({ forward, relay, response });
    }
    relay(await forward());
  });
  return wire;
}
