// PayPal. Its SDK verifies only by asking PayPal, so this follows its documentation. `sign` takes the
// private key, and `url` is the certificate's.
import { sign as signWith } from "node:crypto";
import { crc32 } from "node:zlib";
import { isoTime } from "./common.js";

export function sign({ secret, body, id, timestamp, url, webhook }) {
  const time = isoTime(timestamp).replace(".000", "");
  const text = Buffer.from([`t-${id}`, time, webhook, crc32(body)].join("|"));
  const headers = {
    "content-type": "application/json",
    "paypal-auth-algo": "SHA256withRSA",
    "paypal-cert-url": url,
    "paypal-transmission-id": `t-${id}`,
    "paypal-transmission-sig": signWith("sha256", text, secret).toString("base64"),
    "paypal-transmission-time": time,
  };
  return { headers };
}
