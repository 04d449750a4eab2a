import { LogLevel, Paddle, WebhooksValidator } from "@paddle/paddle-node-sdk";
import { confirm, hmac } from "./common.js";

// The SDK takes a URL in place of an environment's name.
const { webhooks } = new Paddle("unused", {
  environment: "http://127.0.0.1",
  logLevel: LogLevel.none,
});

// A test may ask for an old timestamp. The SDK reads its tolerance before it first waits, so no
// other request sees the wider one.
function isValidAtAnyAge(body, secret, signature) {
  const tolerance = WebhooksValidator.MAX_VALID_TIME_DIFFERENCE;
  WebhooksValidator.MAX_VALID_TIME_DIFFERENCE = Math.ceil(Date.now() / 1000) + tolerance;
  const valid = webhooks.isSignatureValid(body, secret, signature);
  WebhooksValidator.MAX_VALID_TIME_DIFFERENCE = tolerance;
  return valid;
}

export async function sign({ secret, body, timestamp }) {
  const signature = `ts=${timestamp};h1=${hmac(secret, `${timestamp}:${body}`, "hex")}`;
  confirm(await isValidAtAnyAge(body, secret, signature));
  const headers = {
    "content-type": "application/json",
    "user-agent": "Paddle",
    "paddle-signature": signature,
    "paddle-version": "1",
  };
  return { headers };
}

export async function verify({ secret, headers, body }) {
  await webhooks.unmarshal(body, secret, headers["paddle-signature"]);
  return true;
}
