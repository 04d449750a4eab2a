// Standard Webhooks. `svix: true` gives the headers Svix's names. The library has no Ed25519, so
// Node.js signs with a private key from `keys`.
import { sign as signWith } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { ed25519Keys } from "./common.js";

export const keys = () => ed25519Keys("whpk_");

function signature(secret, id, timestamp, body) {
  if (!secret.startsWith("-----")) {
    return new Webhook(secret).sign(id, new Date(timestamp * 1000), body);
  }
  const text = Buffer.from(`${id}.${timestamp}.${body}`);
  return `v1a,${signWith(null, text, secret).toString("base64")}`;
}

export function sign({ secret, body, id, timestamp, svix }) {
  const prefix = svix ? "svix" : "webhook";
  const headers = {
    "content-type": "application/json",
    [`${prefix}-id`]: id,
    [`${prefix}-timestamp`]: String(timestamp),
    [`${prefix}-signature`]: signature(secret, id, timestamp, body),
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
