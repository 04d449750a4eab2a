// Omise, whose SDK has no function for webhooks.
import { hmac } from "./common.js";

const signature = (secret, timestamp, body) =>
  hmac(Buffer.from(secret, "base64"), `${timestamp}.${body}`, "hex");

export function sign({ secret, body, timestamp }) {
  const headers = {
    "content-type": "application/json",
    "omise-signature": signature(secret, timestamp, body),
    "omise-signature-timestamp": String(timestamp),
  };
  return { headers };
}

export function verify({ secret, headers, body }) {
  const right = signature(secret, headers["omise-signature-timestamp"], body);
  return headers["omise-signature"].split(",").includes(right);
}
