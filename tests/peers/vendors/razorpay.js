// Razorpay.
import Razorpay from "razorpay";
import { confirm, hmac } from "./common.js";

export function sign({ secret, body, id }) {
  const headers = {
    "content-type": "application/json",
    "x-razorpay-event-id": id,
    "x-razorpay-signature": hmac(secret, body, "hex"),
  };
  confirm(verify({ secret, headers, body }));
  return { headers };
}

export const verify = ({ secret, headers, body }) =>
  Razorpay.validateWebhookSignature(body, headers["x-razorpay-signature"], secret);
