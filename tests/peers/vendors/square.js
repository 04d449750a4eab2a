// Square. `retry` is the number of a retry.
import { WebhooksHelper } from "square";
import { confirm, hmac, isoTime } from "./common.js";

export async function sign({ secret, url, body, timestamp, retry }) {
  const headers = {
    "content-type": "application/json",
    "user-agent": "Square Connect v2",
    "square-environment": "Sandbox",
    "square-initial-delivery-timestamp": isoTime(timestamp),
    "x-square-hmacsha256-signature": hmac(secret, url + body, "base64"),
    ...(retry && { "square-retry-number": String(retry), "square-retry-reason": "http_timeout" }),
  };
  confirm(await verify({ secret, url, headers, body }));
  return { headers };
}

export const verify = ({ secret, url, headers, body }) =>
  WebhooksHelper.verifySignature({
    requestBody: body,
    signatureHeader: headers["x-square-hmacsha256-signature"],
    signatureKey: secret,
    notificationUrl: url,
  });
