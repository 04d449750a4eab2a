// Learns what became of submissions, writes it down, and tells every tab.

import { createEmitter } from "./emitter.js";
import { createGateway } from "./gateway.js";
import { MAX_WATCHED, TIMEOUT, UNSEEN } from "./limits.js";
import { hasFailed, hasRun, mayBeForgotten, supersedes, toOutcome } from "./outcome.js";
import { createTable, type Entry } from "./table.js";
import { within } from "./time.js";
import type { ClientOptions, ClientState, News, Outcome, Reply } from "./types.js";
import { watch } from "./watch.js";

export type Tracker = ReturnType<typeof createTracker>;

export function createTracker(options: ClientOptions) {
  const name = `semel:${options.user}`;
  const table = createTable(options.user);
  const gateway = createGateway(options);
  /** The keys that this page has listed, and for each whether its outcome is still to be told. */
  const owed = new Map<string, boolean | undefined>();
  /** The exact digest of what this page has sent under each key, or NaN if nothing is to match it. */
  const sent = new Map<string, number>();
  let state: ClientState = { unconfirmed: [], news: [], persistent: true };
  let channel: BroadcastChannel | undefined;
  let watching: AbortController | undefined;
  let life: AbortSignal | undefined;

  // An app is given an outcome only if it was listed, and a guard is given every one.
  const [emit, subscribe] = createEmitter<[ifListed?: Outcome, outcome?: Outcome]>((signal) => {
    life = signal;
    try {
      channel = new BroadcastChannel(name);
      channel.onmessage = ({ data }) => void refresh(data as Outcome | undefined);
    } catch {
      // With storage blocked, tabs share nothing.
    }
    // Coming back is also how a tab finds the submissions of one that was killed.
    for (const event of ["pageshow", "online", "offline", "visibilitychange"]) {
      addEventListener(
        event,
        () => {
          if (!document.hidden) void refresh();
        },
        { signal },
      );
    }
    // A page that holds a lock or a stream is not let into the back/forward cache.
    addEventListener("pagehide", () => watching?.abort(), { signal });
    signal.onabort = () => {
      channel?.close();
      watching?.abort();
      channel = life = undefined;
    };
    void refresh();
  });

  async function refresh(settled?: Outcome) {
    const [unconfirmed, news] = await table.change((entries) => [
      entries.filter((entry) => {
        if (entry.until) return false;
        // With no network nothing is likely to be in transit, so the key is abandoned at the first chance.
        if (!navigator.onLine) entry.deadline = 0;
        // Whatever has been listed is news once it settles.
        return (entry.news = true);
      }),
      entries.filter(
        (entry) => entry.until && entry.news && !(entry.superseded && hasFailed(entry)),
      ),
    ]);
    const wasListed = settled && owed.get(settled.key);
    // A refused key may be sent again, and its next outcome is then owed too.
    if (wasListed) owed.set(settled.key, hasRun(settled) ? false : undefined);
    for (const entry of unconfirmed) owed.set(entry.key, owed.get(entry.key) ?? true);
    state = { unconfirmed, news: news as News[], persistent: table.persistent };

    watching?.abort();
    if (life) {
      const open = unconfirmed.filter((entry) => !entry.expired).slice(0, MAX_WATCHED);
      void watch(open, (watching = new AbortController()).signal, name, gateway, learn, believe);
    }
    emit(wasListed ? settled : undefined, settled);
  }

  /** Has every tab read the table again. */
  function announce(settled?: Outcome) {
    try {
      (channel ?? new BroadcastChannel(name)).postMessage(settled);
    } catch {
      // The others find out by polling.
    }
    return refresh(settled);
  }

  /** Edits an entry, if it is still there, and tells every tab. */
  async function update(
    key: string,
    edit: (entry: Entry, entries: Entry[]) => unknown,
    settled?: Outcome,
  ) {
    await table.change((entries) => {
      for (const entry of entries) if (entry.key === key) edit(entry, entries);
    });
    await announce(settled);
  }

  async function believe(entry: Entry, reply: Reply) {
    const outcome = toOutcome(entry, reply);
    if (mayBeForgotten(entry, reply, options.keepKeys)) {
      await update(entry.key, (stored) => (stored.expired = true));
      return toOutcome(entry, { state: "unknown", expired: true });
    }
    if (outcome.state !== "unknown") {
      await update(
        entry.key,
        (stored, entries) => {
          for (const other of entries)
            other.superseded ||= outcome.state === "done" && supersedes(entry, other);
          stored.until ??= Date.now() + (hasRun(outcome) ? UNSEEN : 0);
          stored.state = outcome.state;
          delete stored.input;
        },
        outcome,
      );
    }
    return outcome;
  }

  /** Asks the server. With `giveUp`, a key that has not run never will. */
  const learn = (entry: Entry, signal?: AbortSignal, giveUp?: boolean) =>
    within(TIMEOUT, signal, async (signal): Promise<Reply> => {
      if (entry.request) return gateway.read(entry, signal, giveUp);
      const source = (giveUp && options.abandon) || options.check;
      return source ? { ...(await source(entry, signal)) } : { state: "not-done" };
    }).then(
      (reply) => believe(entry, reply),
      (error: unknown) => toOutcome(entry, { state: "unknown", error: error ?? new Error() }),
    );

  return {
    ...options,
    sent,
    ...table,
    ...gateway,
    getState: () => state,
    subscribe,
    announce,
    update,
    believe,
    learn,
  };
}
