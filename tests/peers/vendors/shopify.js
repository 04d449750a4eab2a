// Shopify. `event` is the topic and `event_id` the second id. `events: true` names the headers as
// Shopify Events does, without `x-`.
import "@shopify/shopify-api/adapters/node";
import { randomUUID } from "node:crypto";
import { ApiVersion, LogSeverity, shopifyApi } from "@shopify/shopify-api";
import { confirm, hmac, isoTime } from "./common.js";

const apiVersion = ApiVersion.July26;

export async function sign({ secret, body, id, timestamp, event, event_id, events }) {
  const prefix = events ? "shopify" : "x-shopify";
  const headers = {
    "content-type": "application/json",
    "user-agent": "Shopify-Captain-Hook",
    [`${prefix}-api-version`]: apiVersion,
    [`${prefix}-event-id`]: event_id ?? randomUUID(),
    [`${prefix}-hmac-sha256`]: hmac(secret, body, "base64"),
    [`${prefix}-shop-domain`]: "example.myshopify.com",
    [`${prefix}-topic`]: event ?? (events ? "Product" : "orders/create"),
    [`${prefix}-triggered-at`]: isoTime(timestamp),
    [`${prefix}-webhook-id`]: id,
    ...(events && { "shopify-action": "update" }),
  };
  confirm(await verify({ secret, headers, body }));
  return { headers };
}

export async function verify({ secret, headers, body }) {
  const { webhooks } = shopifyApi({
    apiKey: "unused",
    apiSecretKey: secret,
    apiVersion,
    hostName: "127.0.0.1",
    logger: { level: LogSeverity.Error },
  });
  const rawRequest = { method: "POST", url: "/", headers };
  const result = await webhooks.validate({ rawBody: body, rawRequest });
  if (!result.valid) throw new Error([result.reason, ...(result.missingHeaders ?? [])].join(" "));
  return true;
}
