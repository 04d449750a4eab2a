// The least that Restate can do for a key: one handler, which answers at once and calls no app.
import { serve, service } from "@restatedev/restate-sdk";

const place = async () => ({ id: "ord_0123456789", sku: "teapot-blue", quantity: 2, state: "placed" });
await serve({ services: [service({ name: "orders", handlers: { place } })], port: 9080 });
