// One refund by each of Stripe's, Square's and Adyen's Node SDKs, against ports on loopback.
import adyen from "@adyen/api-library";
import { SquareClient } from "square";
import Stripe from "stripe";

const given = JSON.parse(process.argv[2]);

const stripe = new Stripe(given.key, { host: "127.0.0.1", port: given.port, protocol: "http", telemetry: false });
await stripe.refunds.create(JSON.parse(given.stripe), { idempotencyKey: "a" });

const square = new SquareClient({ token: given.key, baseUrl: `http://127.0.0.1:${given.port}` });
await square.refunds.refundPayment({
  amountMoney: { amount: 500n, currency: "USD" },
  paymentId: "R2B3",
  idempotencyKey: "b",
});

// Adyen's SDK speaks only HTTPS, and has no setting for another host.
const client = new adyen.Client({ apiKey: given.key, environment: "TEST" });
client.httpClient.agentOptions = { ca: given.ca };
const modifications = new adyen.CheckoutAPI(client).ModificationsApi;
modifications.baseUrl = `https://127.0.0.1:${given.securePort}/v72`;
await modifications.refundCapturedPayment(
  "993617",
  { amount: { currency: "EUR", value: 500 }, merchantAccount: "Shop" },
  { idempotencyKey: "c" },
);

console.log("{}");
