// Standard Webhooks. `svix: true` gives the headers Svix's names.
import { Webhook } from "standardwebhooks";

export function sign({ secret, body, id, timestamp, svix }) {
  const prefix = svix ? "svix" : "webhook";
  const headers = {
    "content-type": "application/json",
    [`${prefix}-id`]: id,
    [`${prefix}-timestamp`]: String(timestamp),
    [`${prefix}-signature`]: new Webhook(secret).sign(id, new Date(timestamp * 1000), body),
  };
  return { headers };
}

export function verify({ secret, headers, body }) {
  // The library knows only the standard names.
  const renamed = ["id", "timestamp", "signature"].map((part) => [
    `webhook-${part}`,
    headers[`svix-${part}`] ?? headers[`webhook-${part}`],
  ]);
  new Webhook(secret).verify(body, Object.fromEntries(renamed));
  return true;
}
