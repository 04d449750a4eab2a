// Sends one stored submission, and finds out as much as can be known of it.

import { copy } from "./content.js";
import { MAX_TRIES, QUIET, TIMEOUT } from "./limits.js";
import { hasRun, toOutcome } from "./outcome.js";
import type { Keyed } from "./intent.js";
import { backoff, sleep, within } from "./time.js";
import type { Tracker } from "./tracker.js";
import type { Earlier, Outcome, Reply } from "./types.js";

export interface Signals {
  /** Stop waiting for the request that is under way. */
  abort: AbortSignal;
  /** Start nothing more. */
  quit: AbortSignal;
}

export const deadlineFor = ({ timeout = TIMEOUT }: { timeout?: number }) => Date.now() + timeout;

/** Gives the last reply, and whether any try may have had an effect. */
async function tryUntilAnswered<Input>(
  { gateway }: Tracker,
  { options, input, entry, confirm }: Keyed<Input>,
  { abort, quit }: Signals,
) {
  const { send, url = "", method = "POST" } = options;
  const deadline = deadlineFor(options);
  let doubt = false;

  for (let tries = 1; ; tries++) {
    const reply = await within(deadline - Date.now(), abort, async (signal): Promise<Reply> => {
      const attempt = { key: entry.key, confirm, signal };
      // Spread, since an app's function may give nothing at all.
      return {
        ...(await (send
          ? send(copy(input), attempt)
          : gateway.send(entry, url, method, input, attempt))),
      };
    }).catch((error: unknown): Reply => ({ state: "unknown", error }));
    doubt ||= reply.state !== "not-done";

    const pause = Math.max(reply.retryAfter ?? Infinity, 0) * 1000 + backoff(tries - 1);
    const again = !hasRun(reply) && tries < MAX_TRIES && Date.now() + pause < deadline;
    if (again) await sleep(pause, quit);
    if (!again || quit.aborted) return [reply, doubt] as const;
  }
}

/** `freeKey` is the key if it was refused and is not void, so that it can be sent again. */
export async function deliver<Input>(
  tracker: Tracker,
  intent: Keyed<Input>,
  signals: Signals,
): Promise<[outcome: Outcome, similar?: Earlier, freeKey?: string]> {
  const { entry } = intent;
  const slow = setTimeout(() => void tracker.announce(), QUIET);
  const [reply, doubt] = await tryUntilAnswered(tracker, intent, signals);
  clearTimeout(slow);
  if (reply.state !== "not-done") return [await tracker.believe(entry, reply)];

  // A refusal speaks only for its own try. If there was another, the key must be made void first.
  const refusal = toOutcome(entry, { ...reply, state: "void" });
  const freeKey = await tracker.update(entry.key, (stored) => {
    if (doubt || stored.reused) return undefined;
    stored.until = 0;
    return stored.key;
  });
  if (freeKey) {
    await tracker.announce(refusal);
    return [refusal, reply.similar, freeKey];
  }
  const known = await tracker.learn(entry, signals.abort, true);
  if (hasRun(known)) return [known];
  return known.state === "unknown" ? [{ ...refusal, state: "unknown" }] : [refusal, reply.similar];
}
