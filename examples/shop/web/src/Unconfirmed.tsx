import { useState, type ReactNode } from "react";
import type { Client } from "semel";
import { useUnconfirmed } from "semel/react";

/** The badge: what was sent and has had no answer, in every tab and after a reload. */
export function Unconfirmed({ client }: { client: Client }): ReactNode {
  const [news, setNews] = useState("");
  const { unconfirmed } = useUnconfirmed(client, ({ summary, state }) =>
    setNews(`${summary} ${state === "done" ? "went through" : "did not go through"}.`),
  );
  return (
    <div aria-live="polite">
      {unconfirmed.map(({ key, summary, expired }) => (
        <span key={key} className="badge">
          Unconfirmed: {summary}
          {expired && <button onClick={() => client.dismiss(key)}>I have checked my orders</button>}
        </span>
      ))}
      {unconfirmed.length === 0 && news}
    </div>
  );
}
