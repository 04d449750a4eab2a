// The submissions whose answer the user has not seen. A form that is sent by navigation cannot stay
// locked by its success, since most come back to it from their receipt to order something else.

import type { Client, Earlier } from "./types.js";

/** By the form's name. `hasSent` says whether this page has sent that form. */
export function trackUnseen(client: Client, hasSent: (name: string) => boolean) {
  const unseen = new Map<string, Earlier>();
  const [load] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];

  // A receipt would have settled its submission. What is still unconfirmed is noted again.
  addEventListener("pageshow", ({ persisted }) => persisted && unseen.clear());
  client.subscribe((settled) => {
    const earlier = settled && unseen.get(settled.name);
    if (earlier && earlier.key === settled.key) {
      if (settled.state === "done") earlier.state = "done";
      else unseen.delete(settled.name);
    }
    for (const { key, name, at, summary } of [...client.getState().unconfirmed].reverse()) {
      // Any other page may itself be the receipt.
      if (hasSent(name) || load?.type === "back_forward") {
        unseen.set(name, { key, at, summary, state: "unknown" });
      }
    }
  });
  return unseen;
}
