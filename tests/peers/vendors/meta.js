// Meta signs as GitHub does. Its SDK has no function for that, so GitHub's stands in.
import * as hub from "@octokit/webhooks-methods";

export async function sign({ secret, body }) {
  const signature = await hub.sign(secret, body);
  return { headers: { "content-type": "application/json", "x-hub-signature-256": signature } };
}

export const verify = ({ secret, headers, body }) =>
  hub.verify(secret, body, headers["x-hub-signature-256"]);
