// Telnyx. `sign` takes the private key and `verify` the public one.
import { createPublicKey, sign as signWith } from "node:crypto";
import { TelnyxWebhook } from "telnyx/lib/webhooks";
import { confirm, ed25519Keys } from "./common.js";

export const keys = () => ed25519Keys();

export async function sign({ secret, body, timestamp }) {
  const signature = signWith(null, Buffer.from(`${timestamp}|${body}`), secret);
  const headers = {
    "content-type": "application/json",
    "telnyx-signature-ed25519": signature.toString("base64"),
    "telnyx-timestamp": String(timestamp),
  };
  // The SDK takes only a signature from the last five minutes.
  if (Math.abs(Date.now() / 1000 - timestamp) < 60) {
    const key = Buffer.from(createPublicKey(secret).export({ format: "jwk" }).x, "base64url");
    confirm(await verify({ secret: key.toString("base64"), headers, body }));
  }
  return { headers };
}

export async function verify({ secret, headers, body }) {
  await new TelnyxWebhook(secret).verify(body, headers);
  return true;
}
