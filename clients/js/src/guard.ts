// The lock on one form, and the state that it shows.

import { createEmitter } from "./emitter.js";
import { createIntent, type Intent } from "./intent.js";
import { AT_ONCE } from "./limits.js";
import { hasFailed, hasRun } from "./outcome.js";
import { burst, isRecent, watchPresses } from "./presses.js";
import { submit, type Result } from "./submit.js";
import type { Tracker } from "./tracker.js";
import type { Guard, GuardOptions, GuardState, Outcome } from "./types.js";

export function createGuard<Input, Body>(
  options: GuardOptions<Input, Body>,
  tracker: Tracker,
): Guard<Input, Body> {
  let state: GuardState<Body> = { pending: false, locked: false };
  let last: Result<Input> | undefined;
  let running: Promise<unknown> | undefined;
  let aborting: AbortController | undefined;
  /** This is undefined if the form has been unmounted or hidden since its latest submit. */
  let quitting: AbortController | undefined;
  /** Outcomes that were pushed while this form's own request was still waiting for its answer. */
  let heard: Outcome[];
  /** A submission of this form's subject is done, since this form last submitted. */
  let superseded: unknown;
  watchPresses();

  const [emit, subscribe] = createEmitter((signal) => {
    const unsubscribe = tracker.subscribe((_, settled) => {
      if (!settled) return;
      superseded ||=
        settled.state === "done" && settled.subject && settled.subject === options.subject;
      if (state.pending) heard.push(settled);
      else if (adopt(settled) || superseded) show(false);
    });
    // A form that was hidden, or whose page was cached, has heard nothing of its submission meanwhile.
    const catchUp = () => running?.finally(emit).finally(recheck);
    void catchUp();
    // A page from the back/forward cache comes back as it was left: waiting, or locked by its success.
    addEventListener(
      "pageshow",
      ({ persisted }) => {
        if (!persisted) return;
        abort();
        if (state.locked) reset();
        void catchUp();
      },
      { signal },
    );
    // A form that has gone may belong to a user who has gone. Its request runs on, but no other starts.
    signal.onabort = () => {
      quitting?.abort();
      quitting = undefined;
      unsubscribe();
    };
  });

  function show(pending: boolean) {
    const outcome =
      pending || (superseded && last && hasFailed(last[1]))
        ? undefined
        : (last?.[1] as Outcome<Body> | undefined);
    // Whoever comes back to a form that they left before its success is shown that, and may order again.
    const locked = pending || (outcome?.state === "done" && !options.repeatable && !!quitting);
    state = { pending, locked, outcome };
    emit();
  }

  const recheck = () => {
    if (last?.[1].state === "unknown") void tracker.learn(last[0].entry);
  };

  const adopt = (settled: Outcome) =>
    last?.[1].state === "unknown" &&
    last[1].key === settled.key &&
    (last = [last[0], { ...settled, edited: last[1].edited }]);

  /** Everything up to the first `await` runs in the caller's own tick. That is the guard. */
  async function run(intent: Intent<Input>) {
    aborting = new AbortController();
    quitting = new AbortController();
    heard = [];
    superseded = false;
    burst.at = performance.now();
    show(true);
    let result;
    try {
      result = await (running = submit(tracker, intent, last, aborting.signal, quitting.signal));
      last = result ?? last;
      if (result) {
        const outcome = result[1];
        await tracker.update(outcome.key, (entry) => {
          // What the form shows is no news.
          if (outcome.state !== "unknown") entry.news = !quitting;
          if (outcome.state === "done") {
            // Whoever repeats an order that the form has shown as done means to.
            tracker.sent.set(entry.key, NaN);
            entry.until = Date.now() + AT_ONCE;
          }
        });
      }
    } finally {
      // This releases the locks of the keys that were sent.
      aborting.abort();
      heard.filter(hasRun).forEach(adopt);
      result &&= last;
      burst.form = options.name;
      show(false);
      // A refusal is asked about anew: its key may have been sent again since, as it is after a question.
      if (heard[0]) recheck();
    }
    return result?.[1] as Outcome<Body> | undefined;
  }

  /** A fast app answers between the halves of a double click, when the form is open again. */
  const isDoubleClick = () =>
    burst.form === options.name &&
    isRecent() &&
    (burst.certain || (burst.repeated && state.outcome?.state === "done"));

  const canSubmit = () => !state.locked && !isDoubleClick() && (options.canSubmit ?? true);

  const abort = () => {
    quitting?.abort();
    aborting?.abort();
  };

  const reset = () => {
    if (state.pending) return;
    last = undefined;
    show(false);
  };

  return {
    getState: () => state,
    canSubmit,
    submit: async (input) => (canSubmit() ? run(createIntent(tracker, options, input)) : undefined),
    retry: async () => (last && !state.pending && !hasRun(last[1]) ? run(last[0]) : undefined),
    reset,
    abort,
    configure: (next) => {
      options = next;
    },
    subscribe,
  };
}
