// Slack. `retry` is the number of a retry. Commands and interactions go as forms.
import bolt from "@slack/bolt";
import { FORM, confirm, hmac, isJson } from "./common.js";

export function sign({ secret, body, timestamp, retry }) {
  const headers = {
    "content-type": isJson(body) ? "application/json" : FORM,
    "user-agent": "Slackbot 1.0 (+https://api.slack.com/robots)",
    "x-slack-request-timestamp": String(timestamp),
    "x-slack-signature": `v0=${hmac(secret, `v0:${timestamp}:${body}`, "hex")}`,
    ...(retry && { "x-slack-retry-num": String(retry), "x-slack-retry-reason": "http_timeout" }),
  };
  confirm(verify({ secret, headers, body }, timestamp * 1000));
  return { headers };
}

export function verify({ secret, headers, body }, nowMilliseconds = Date.now()) {
  bolt.verifySlackRequest({
    signingSecret: secret,
    body,
    headers: {
      "x-slack-request-timestamp": Number(headers["x-slack-request-timestamp"]),
      "x-slack-signature": headers["x-slack-signature"],
    },
    nowMilliseconds,
  });
  return true;
}
