// SendGrid. `sign` takes the private key and `verify` the public one. Signatures are low-S unless
// `high_s` is true.
import { createPrivateKey, createPublicKey, generateKeyPairSync } from "node:crypto";
import { EventWebhook } from "@sendgrid/eventwebhook";
import starkbank from "starkbank-ecdsa";
import { confirm } from "./common.js";

const { Ecdsa, PrivateKey, Signature } = starkbank;
const SIGNATURE = "x-twilio-email-event-webhook-signature";
const TIMESTAMP = "x-twilio-email-event-webhook-timestamp";

// As the dashboard shows it: a SubjectPublicKeyInfo in base64, on one line.
const publicKeyOf = (pem) =>
  createPublicKey(pem).export({ type: "spki", format: "der" }).toString("base64");

export function keys() {
  const { privateKey } = generateKeyPairSync("ec", {
    namedCurve: "P-256",
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  return { private: privateKey, public: publicKeyOf(privateKey) };
}

export function sign({ secret, body, timestamp, high_s }) {
  const key = PrivateKey.fromPem(createPrivateKey(secret).export({ type: "sec1", format: "pem" }));
  const { r, s } = Ecdsa.sign(`${timestamp}${body}`, key);
  const headers = {
    "content-type": "application/json;charset=utf-8",
    "user-agent": "SendGrid Event API",
    [SIGNATURE]: new Signature(r, high_s ? key.curve.N.minus(s) : s).toBase64(),
    [TIMESTAMP]: String(timestamp),
  };
  confirm(verify({ secret: publicKeyOf(secret), headers, body }));
  return { headers };
}

export function verify({ secret, headers, body }) {
  const webhook = new EventWebhook();
  const key = webhook.convertPublicKeyToECDSA(secret);
  return webhook.verifySignature(key, body, headers[SIGNATURE], headers[TIMESTAMP]);
}
