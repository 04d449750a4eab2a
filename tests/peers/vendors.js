// The built-in webhook providers, and an app that checks their requests with their own SDKs.
//
//   POST /sign/PROVIDER    {secret, body, url?, id?, timestamp?} gives {headers, body, url?}
//   POST /expect/PROVIDER  {secret, url?} tells the app its secret and its public URL
//   POST /hooks/PROVIDER   the app: prints a line of JSON, then answers 200 or 401
//   GET  /keys/PROVIDER    gives {private, public}, if the provider signs with a key pair
//
// Each provider's file in vendors/ exports `sign` and `verify`. `verify` refuses by giving false
// or by throwing, as its SDK does. No SDK is asked for anything that uses the network.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { buffer, json } from "node:stream/consumers";

const PROVIDERS = [
  "adyen",
  "github",
  "gitlab",
  "line",
  "meta",
  "mollie",
  "omise",
  "paddle",
  "paypal",
  "paystack",
  "razorpay",
  "sendgrid",
  "shopify",
  "slack",
  "square",
  "standard",
  "stripe",
  "telnyx",
  "twilio",
];
const DEFAULT_URL = "https://app.example/hooks";
const expected = new Map();

// Some SDKs take a second to load, so each waits for its first use.
const load = (provider) => import(`./vendors/${provider}.js`);

async function sign(provider, request) {
  const given = await json(request);
  if (typeof given.secret !== "string" || typeof given.body !== "string") {
    return [400, { error: "secret and body must be strings" }];
  }
  const vendor = await load(provider);
  const signed = await vendor.sign({
    ...given,
    url: given.url ?? DEFAULT_URL,
    id: given.id ?? randomUUID(),
    timestamp: given.timestamp ?? Math.floor(Date.now() / 1000),
  });
  return [200, { body: given.body, ...signed }];
}

async function expect(provider, request) {
  const { secret, url } = await json(request);
  if (typeof secret !== "string") return [400, { error: "secret must be a string" }];
  expected.set(provider, { secret, url: url ?? DEFAULT_URL });
  // Loaded now, so that the first delivery is as quick as the rest.
  await load(provider);
  return [200, {}];
}

async function hook(provider, request, query) {
  const { headers } = request;
  const body = (await buffer(request)).toString();
  const { verify } = await load(provider);
  let verified = false;
  let error;
  try {
    if (!expected.has(provider)) throw new Error(`POST /expect/${provider} must come first`);
    const { secret, url: base } = expected.get(provider);
    const url = query === null ? base : `${base}${base.includes("?") ? "&" : "?"}${query}`;
    verified = await verify({ secret, url, headers, body });
  } catch (refusal) {
    error = refusal.message;
  }
  const key = headers["idempotency-key"] ?? null;
  console.log(JSON.stringify({ provider, verified, key, query, headers, body, error }));
  return [verified ? 200 : 401, { verified, error }];
}

async function route(request) {
  // Split by hand, because parsing a URL re-encodes a query that may have been signed.
  const [, action, provider, query = null] = /^\/(\w+)\/(\w+)(?:\?(.*))?$/.exec(request.url) ?? [];
  if (request.method === "GET" && action === "keys" && PROVIDERS.includes(provider)) {
    return [200, (await load(provider)).keys()];
  }
  if (request.method === "POST" && PROVIDERS.includes(provider)) {
    if (action === "sign") return sign(provider, request);
    if (action === "expect") return expect(provider, request);
    if (action === "hooks") return hook(provider, request, query);
  }
  return [404, { error: `no route for ${request.method} ${request.url}` }];
}

const server = createServer(async (request, response) => {
  const [status, answer] = await route(request).catch((error) => [500, { error: error.message }]);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(answer));
});
server.listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
