// Adyen signs each of `notificationItems`. A body without them, as its platform and management
// webhooks are, is signed whole, in a header.
import adyen from "@adyen/api-library";

const validator = new adyen.hmacValidator();

const items = (notification) =>
  notification.notificationItems?.map((wrapper) => wrapper.NotificationRequestItem);

export function sign({ secret, body }) {
  const headers = {
    "content-type": "application/json; charset=utf-8",
    "user-agent": "Adyen HttpClient 1.0",
  };
  const notification = JSON.parse(body);
  if (!items(notification)) {
    const hmacsignature = validator.calculateHmac(body, secret);
    return { headers: { ...headers, hmacsignature, protocol: "HmacSHA256" } };
  }
  for (const item of items(notification)) {
    const hmacSignature = validator.calculateHmac(item, secret);
    item.additionalData = { ...item.additionalData, hmacSignature };
  }
  return { headers, body: JSON.stringify(notification) };
}

export function verify({ secret, headers, body }) {
  const signed = items(JSON.parse(body));
  if (!signed) return validator.validateHMACSignature(secret, headers.hmacsignature, body);
  return signed.length > 0 && signed.every((item) => validator.validateHMAC(item, secret));
}
