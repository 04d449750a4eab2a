// A form on the core alone. Its button is never disabled, so only the guard protects it.

import { createClient } from "semel";
import { createPrompt } from "semel/prompt";

const query = JSON.parse(new URLSearchParams(location.search).get("options"));
const { user = "ann", gateway, token, words, ...options } = query;
const headers = token && (async () => ({ Authorization: `Bearer ${token}` }));
const client = createClient({ user, gateway, headers, ask: createPrompt(words) });
const guard = client.guard({
  name: "checkout",
  url: "/orders",
  summary: (input) => `One ${input?.sku}`,
  ...options,
});
Object.assign(window, { createClient, createPrompt, client, guard, heard: [], changes: 0 });

window.stopForm = guard.subscribe(() => {});
client.subscribe((settled) => {
  window.changes++;
  if (settled) window.heard.push(settled);
});
document.forms[0].onsubmit = (event) => {
  event.preventDefault();
  window.submitting = guard.submit(Object.fromEntries(new FormData(event.target)));
};
