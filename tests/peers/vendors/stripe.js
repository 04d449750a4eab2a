import Stripe from "stripe";

export function sign({ secret, body, timestamp }) {
  const signature = Stripe.webhooks.generateTestHeaderString({ payload: body, secret, timestamp });
  const headers = {
    "content-type": "application/json; charset=utf-8",
    "user-agent": "Stripe/1.0 (+https://stripe.com/docs/webhooks)",
    "stripe-signature": signature,
  };
  return { headers };
}

export function verify({ secret, headers, body }) {
  Stripe.webhooks.constructEvent(body, headers["stripe-signature"], secret);
  return true;
}
