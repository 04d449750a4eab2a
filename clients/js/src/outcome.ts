// What a reply proves.

import { KEEP_KEYS, KEEP_KEYS_TRUSTED } from "./limits.js";
import type { Entry } from "./table.js";
import type { Outcome, Reply } from "./types.js";

/** The request ran, to a yes or a no, and the key will not run again. */
export const hasRun = ({ state }: Pick<Reply, "state">) => state === "done" || state === "rejected";

/** `not-done` alone is only "not so far": a request could still be in transit. */
export const toOutcome = ({ key, name, summary }: Entry, reply: Reply): Outcome => ({
  state: hasRun(reply) ? (reply.state as "done") : reply.state === "void" ? "not-done" : "unknown",
  key,
  name,
  summary,
  duplicate: reply.duplicate,
  status: reply.status,
  body: reply.body,
  location: reply.location,
  error: reply.error,
});

/** A used key that the server has forgotten reads like one that never ran, and would run again. */
export const mayBeForgotten = ({ at }: Entry, reply: Reply, keepKeys = KEEP_KEYS) =>
  (reply.state === "not-done" || reply.state === "void") &&
  Math.abs(Date.now() - at) > (reply.keepKeys ?? keepKeys) * 1000 * KEEP_KEYS_TRUSTED;
