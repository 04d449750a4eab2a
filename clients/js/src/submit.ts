// Chooses the key for a submission: a new one only where no earlier one could be the same order.

import { newKey } from "./content.js";
import { deadlineFor, deliver, type Signals } from "./deliver.js";
import type { Intent, Keyed } from "./intent.js";
import { AT_ONCE } from "./limits.js";
import { hasRun } from "./outcome.js";
import type { Entry } from "./table.js";
import type { Tracker } from "./tracker.js";
import type { ClientOptions, Earlier, Outcome } from "./types.js";

/** What the guards of one client share. */
export interface Shared {
  tracker: Tracker;
  ask: ClientOptions["ask"];
  /** Done keys that a form of this page has answered with. Whoever repeats one of those means to. */
  shown: Set<string>;
}

/** An intent, under the key that it ended up with, and what became of that key. */
export type Result<Input> = [intent: Keyed<Input>, outcome: Outcome, freeKey?: string];

const asEarlier = ({ key, at, summary, until }: Entry): Earlier => ({
  key,
  at,
  summary,
  state: until ? "done" : "unknown",
});

/** `last` is the form's previous result. Gives nothing if the user left a question unanswered. */
export async function submit<Input>(
  { tracker, ask, shown }: Shared,
  wanted: Intent<Input>,
  last: Result<Input> | undefined,
  signals: Signals,
): Promise<Result<Input> | undefined> {
  const { table, learn, believe } = tracker;
  const { abort, quit } = signals;
  type Step = Promise<Result<Input> | undefined>;

  async function question(earlier: Earlier) {
    const answer = quit.aborted || (await ask(earlier, quit));
    return quit.aborted || answer;
  }

  /** Stores a key, unless a submission that looks the same is there. Looking and storing are one step. */
  async function begin(confirm?: string, key = newKey()): Step {
    const entry = { ...wanted.draft, key, at: Date.now(), deadline: deadlineFor(wanted.options) };
    const looksTheSame = ({ name, digest, key }: Entry) =>
      name === entry.name && digest === entry.digest && !shown.has(key);
    const match = await table.change((entries) => {
      const match = !confirm && entries.find(looksTheSame);
      if (!match) entries.unshift(entry);
      return match;
    });
    if (!match) return send({ ...wanted, entry, confirm });

    const atOnce = Math.abs(entry.at - match.at) < AT_ONCE;
    const answer = atOnce ? "same" : await question(asEarlier(match));
    if (answer === "same") return resume({ ...wanted, entry: match });
    return answer === "new" ? begin(match.key) : undefined;
  }

  /** Goes on under a key that may have been sent before. One that the server named is only followed. */
  async function resume(intent: Keyed<Input>, similar?: Earlier): Step {
    const { entry, options } = intent;
    await table.change((entries) => {
      const reused = { deadline: deadlineFor(options), reused: true, until: undefined };
      const stored = entries.find(({ key }) => key === entry.key);
      if (stored) Object.assign(stored, reused);
      else entries.unshift({ ...entry, ...reused });
    });
    let known = await learn(entry, abort);
    // The server may have named an order that its outcome route does not know, such as one of `once`.
    if (similar && hasRun(similar) && !hasRun(known)) known = await believe(entry, similar);
    if (known.state === "not-done") return begin();
    if (hasRun(known)) return [intent, { ...known, duplicate: true }];
    // Without the server's word that it still remembers keys this old, a resend could run again.
    return similar || known.expired || known.error ? [intent, known] : send(intent, true);
  }

  async function send(intent: Keyed<Input>, resumed = false): Step {
    const [outcome, similar, freeKey] = await deliver(tracker, intent, signals);
    if (similar) {
      const { key, at } = similar;
      const answer = await question(similar);
      if (answer === "same")
        return resume({ ...intent, entry: { ...intent.entry, key, at } }, similar);
      if (answer === "new") return begin(key, freeKey);
    }
    // Under a new key, a replay can only be of this submission's own first try.
    return [intent, { ...outcome, duplicate: resumed && outcome.duplicate }, freeKey];
  }

  if (!last) return begin();
  const [before, { state }, freeKey] = last;
  if (before.text === wanted.text) {
    if (state === "unknown") return resume(before);
    if (state === "not-done") return begin(before.confirm, freeKey);
  }
  if (state !== "unknown") return begin();

  // The form was edited while its earlier content may yet run. That one has to end first.
  const known = await learn(before.entry, abort, true);
  if (known.state === "done") return [before, { ...known, duplicate: true, edited: true }];
  if (known.state !== "unknown") return begin();
  const answer = await question(asEarlier(before.entry));
  if (answer === "new") return begin(before.entry.key);
  const result: Result<Input> | undefined =
    answer === "same" ? await resume(before) : [before, known];
  return result?.[0] === before ? [before, { ...result[1], edited: true }] : result;
}
