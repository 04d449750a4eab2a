// Paystack, whose SDK has no function for webhooks.
import { createHmac } from "node:crypto";

const signature = (secret, body) => createHmac("sha512", secret).update(body).digest("hex");

export const sign = ({ secret, body }) => ({
  headers: { "content-type": "application/json", "x-paystack-signature": signature(secret, body) },
});

export const verify = ({ secret, headers, body }) =>
  headers["x-paystack-signature"] === signature(secret, body);
