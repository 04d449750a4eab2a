// Twilio. An `algorithm` of HMAC_SHA1 or HMAC_SHA256 signs with a shared key, which a header
// announces, and not with the auth token.
import { parse } from "node:querystring";
import twilio from "twilio";
import { FORM, isJson } from "./common.js";

const SETTINGS = "x-twilio-webhooks-signature-settings";

const fields = (body) => parse(body, "&", "=", { maxKeys: 0 });

export function sign({ secret, url, body, id, algorithm }) {
  const json = isJson(body);
  if (json) url += `${url.includes("?") ? "&" : "?"}bodySHA256=${twilio.getExpectedBodyHash(body)}`;
  const signed = json ? {} : fields(body);
  const headers = {
    "content-type": json ? "application/json" : FORM,
    "user-agent": "TwilioProxy/1.1",
    "i-twilio-idempotency-token": id,
    "x-twilio-signature": twilio.getExpectedTwilioSignature(secret, url, signed, algorithm),
    ...(algorithm && { [SETTINGS]: `key=webhooks_sharedkey_test,algorithm=${algorithm}` }),
  };
  return { headers, url };
}

export function verify({ secret, url, headers, body }) {
  const signature = headers["x-twilio-signature"];
  const algorithm = twilio.getSignatureAlgorithm(headers[SETTINGS]);
  return url.includes("bodySHA256")
    ? twilio.validateRequestWithBody(secret, signature, url, body, algorithm)
    : twilio.validateRequest(secret, signature, url, fields(body), algorithm);
}
