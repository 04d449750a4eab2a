// GitLab. A signing token signs as Standard Webhooks does, and a secret token is sent as it is.
import * as standard from "./standard.js";

const signs = (secret) => secret.startsWith("whsec_");

export function sign(request) {
  const proof = signs(request.secret)
    ? standard.sign(request).headers
    : { "x-gitlab-token": request.secret, "idempotency-key": request.id };
  return { headers: { "content-type": "application/json", "x-gitlab-event": "Push Hook", ...proof } };
}

export const verify = (request) =>
  signs(request.secret)
    ? standard.verify(request)
    : request.headers["x-gitlab-token"] === request.secret;
