// The Standard Webhooks library, given JSON {secret, headers, body}. Prints whether it verifies.
import { Webhook, WebhookVerificationError } from "standardwebhooks";

const { secret, headers, body } = JSON.parse(process.argv[2]);
try {
  new Webhook(secret).verify(body, headers, { jsonParse: false });
  console.log("true");
} catch (error) {
  if (!(error instanceof WebhookVerificationError)) throw error;
  console.log("false");
}
