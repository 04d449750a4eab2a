// Stripe's Node SDK, with its own keys and its own retries, against a port on loopback.
import Stripe from "stripe";

const stripe = new Stripe("sk_test_loopback", {
  host: "127.0.0.1",
  port: process.argv[2],
  protocol: "http",
  telemetry: false,
});

const made = await stripe.customers.create({ name: "first" });
await stripe.customers.create({ name: "second" }, { idempotencyKey: "chosen" });
const error = await stripe.customers
  .create({ name: "changed" }, { idempotencyKey: "chosen" })
  .then(() => null, (thrown) => thrown);

console.log(JSON.stringify({
  id: made.id,
  replayed: made.lastResponse.headers["idempotent-replayed"],
  error: error && { status: error.statusCode, type: error.rawType, code: error.code },
}));
