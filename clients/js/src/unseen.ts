// The submission that this tab sent last, for as long as no page of the site has answered it. A form that
// is sent by navigation cannot stay locked by its success, since most come back to it from their receipt.

import type { Client, Earlier } from "./types.js";

type Unseen = Earlier & { name: string };

export function trackUnseen(client: Client, user: string) {
  const item = `semel:${user}`;

  function get() {
    try {
      return JSON.parse(sessionStorage.getItem(item) ?? "null") as Unseen | null;
    } catch {
      return null;
    }
  }

  function set(unseen?: Unseen) {
    try {
      if (unseen) sessionStorage.setItem(item, JSON.stringify(unseen));
      else sessionStorage.removeItem(item);
    } catch {
      // With storage blocked, only an order that looks the same is asked about.
    }
  }

  // This page is the answer, or the user has moved on. An error page has no script to say so.
  const [load] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  if (load?.type !== "back_forward") set();
  client.subscribe((settled) => {
    const unseen = get();
    if (unseen && unseen.key === settled?.key) {
      set(settled.state === "done" ? { ...unseen, state: "done" } : undefined);
    }
  });
  return { get, set };
}
