// Copying and comparing what is submitted. A page on plain HTTP has neither `crypto.randomUUID` nor
// `crypto.subtle`, so nothing here uses them.

export const isForm = (input: unknown) =>
  input instanceof FormData || input instanceof URLSearchParams;

/** 128 random bits. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** What will go as JSON is copied as JSON: a clone would lose the `toJSON` of a decimal type. */
export function copy<Input>(input: Input, asJson?: boolean): Input {
  if (isForm(input)) {
    const form = input instanceof FormData ? new FormData() : new URLSearchParams();
    for (const [name, value] of input) form.append(name, value as string);
    return form as Input;
  }
  return asJson && input ? (JSON.parse(JSON.stringify(input)) as Input) : structuredClone(input);
}

/**
 * Equal content gives equal text. It is stored as a digest, so it must never change. A file goes by
 * its name and size, since the time of one that was made from a Blob is the present.
 */
export const describe = (content: unknown[]) =>
  JSON.stringify(content, (_, value: unknown) => {
    if (typeof value === "bigint") return String(value);
    if (!value || typeof value !== "object") return value;
    if (value instanceof Blob) return [(value as File).name, value.size];
    if (Symbol.iterator in value) return [...(value as Iterable<unknown>)];
    return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
  });

/** FNV-1a. A collision costs one needless question, and 32 bits give little of the content away. */
export const digest = (text: string) =>
  new TextEncoder()
    .encode(text)
    .reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5) >>> 0;
