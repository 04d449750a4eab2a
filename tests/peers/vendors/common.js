import { createHmac, generateKeyPairSync } from "node:crypto";

export const FORM = "application/x-www-form-urlencoded";

export const hmac = (secret, text, encoding) =>
  createHmac("sha256", secret).update(text).digest(encoding);

// For the providers that send both JSON and forms.
export const isJson = (body) => /^\s*[{[]/.test(body);

export const isoTime = (seconds) => new Date(seconds * 1000).toISOString();

// Where an SDK cannot sign, its verifier must accept what was signed here.
export function confirm(accepted) {
  if (!accepted) throw new Error("the SDK refuses this signature");
}

// The public key is its 32 bytes in base64, as dashboards show it.
export function ed25519Keys(prefix = "") {
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  const raw = Buffer.from(publicKey.export({ format: "jwk" }).x, "base64url");
  return {
    private: privateKey.export({ type: "pkcs8", format: "pem" }),
    public: prefix + raw.toString("base64"),
  };
}
