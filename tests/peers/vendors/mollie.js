// Mollie's signed webhooks.
import { SignatureValidator } from "mollie-api-typescript";

export async function sign({ secret, body }) {
  const signature = await SignatureValidator.createSignature(body, secret);
  const headers = { "content-type": "application/json", "x-mollie-signature": `sha256=${signature}` };
  return { headers };
}

export const verify = ({ secret, headers, body }) =>
  SignatureValidator.validate(body, secret, headers["x-mollie-signature"]);
