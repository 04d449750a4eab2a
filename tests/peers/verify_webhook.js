// The Standard Webhooks library, given JSON {secret, headers, body} or {secret, challenge, response}.
// Prints whether it verifies.
import { Webhook, WebhookVerificationError } from "standardwebhooks";

const { secret, headers, body, challenge, response } = JSON.parse(process.argv[2]);
try {
  const webhook = new Webhook(secret);
  if (challenge) webhook.verifyEndpointVerificationResponse(challenge, response);
  else webhook.verify(body, headers, { jsonParse: false });
  console.log("true");
} catch (error) {
  if (!(error instanceof WebhookVerificationError)) throw error;
  console.log("false");
}
