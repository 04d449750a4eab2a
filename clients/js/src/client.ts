import { createGuard } from "./guard.js";
import { createTracker } from "./tracker.js";
import type { Client, ClientOptions } from "./types.js";

/** One user's submissions. It does nothing until it is used, so it may be made during a render. */
export function createClient(options: ClientOptions): Client {
  // An id that is still loading would put one user's submissions where the next can see them.
  if (typeof options.user !== "string") throw new Error("Semel: user is not a string");
  const tracker = createTracker(options);

  return {
    guard: (guardOptions) => createGuard(guardOptions, tracker),
    subscribe: tracker.subscribe,
    getState: tracker.getState,
    dismiss: (key) =>
      tracker.update(key, (entry) => {
        entry.until ??= 0;
        entry.news = false;
      }),
  };
}
