import { promisify } from "node:util";
import { middleware, validateSignature } from "@line/bot-sdk";
import { confirm, hmac } from "./common.js";

export function sign({ secret, body }) {
  const signature = hmac(secret, body, "base64");
  confirm(validateSignature(body, secret, signature));
  const headers = {
    "content-type": "application/json; charset=utf-8",
    "user-agent": "LineBotWebhook/2.0",
    "x-line-signature": signature,
  };
  return { headers };
}

export async function verify({ secret, headers, body }) {
  await promisify(middleware({ channelSecret: secret }))({ headers, body: Buffer.from(body) }, {});
  return true;
}
