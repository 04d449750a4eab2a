import { copy, describe, digest, isForm } from "./content.js";
import type { Gateway } from "./gateway.js";
import type { Entry } from "./table.js";
import type { GuardOptions } from "./types.js";

/** What the user meant to do. Its input and options are fixed, so every try is the same request. */
export interface Intent<Input> {
  options: GuardOptions<Input>;
  input: Input;
  /** The request as text, to tell a retry from an edit. */
  text: string;
  /** What the table holds of it, if it gets a key of its own. */
  draft: Omit<Entry, "key" | "at" | "deadline">;
}

/** An intent under a key, which is its own or an earlier submission's. */
export interface Keyed<Input> extends Intent<Input> {
  entry: Entry;
  /** The key of a similar submission, which the user has said that this one is not. */
  confirm?: string;
}

/** Synchronous, so that nothing which happens to the input afterwards is sent. */
export function createIntent<Input>(
  { locate }: Gateway,
  options: GuardOptions<Input>,
  given: Input,
): Intent<Input> {
  const { name, url, method = "POST", send, same, summary, keepInput } = options;
  const input = copy(given, !send);
  const text = describe([method, url, input]);
  // Elsewhere it would run unguarded, while the gateway said in good faith that it had not run.
  if (url && locate(url).origin !== locate("/").origin) {
    throw new Error("Semel: url is not on the gateway");
  }
  const draft = {
    name,
    summary: summary?.(given) ?? "",
    digest: digest(same ? describe([same(given)]) : text),
    request: url && `${method} ${locate(url).pathname}`,
    input: keepInput ? (isForm(input) ? [...input] : input) : undefined,
  };
  return { options, input, text, draft };
}
