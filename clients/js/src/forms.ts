// The script for server-rendered pages. It guards each <form method="post" data-semel="FIELD">.

import { createClient } from "./client.js";
import { howToSend, navigate } from "./navigate.js";
import { hasRun } from "./outcome.js";
import { createPrompt } from "./prompt.js";
import { never } from "./time.js";
import type { Attempt, Guard, GuardOptions } from "./types.js";
import { trackUnseen } from "./unseen.js";

const settings = document.currentScript?.dataset ?? {};
const prompt = createPrompt(settings);
/** The keys that the user has said a new order does not repeat. */
const disowned = new Set<string>();
const client = createClient({
  user: settings.user ?? "",
  gateway: settings.gateway,
  ask: (earlier, signal) => (disowned.delete(earlier.key) ? "new" : prompt(earlier, signal)),
});
const guards = new WeakMap<HTMLFormElement, Guard<FormData>>();
const unseen = trackUnseen(client, settings.user ?? "");

/** What frameworks call the field that is different each time that a form is served. */
const FORM_TOKEN =
  /[cx]srf|authenticity_token|RequestVerificationToken|^_(token|wpnonce)$|^form_key$/i;

const controls = (form: HTMLFormElement) =>
  [...document.querySelectorAll<HTMLInputElement>("input, button")].filter(
    (control) => control.form === form,
  );

/** Marks the form for CSS. `disabled` is not used: Firefox would restore it after Back. */
function display(form: HTMLFormElement, guard: Guard<FormData>) {
  const { pending, outcome } = guard.getState();
  form.setAttribute("data-semel-state", pending ? "pending" : (outcome?.state ?? ""));
  for (const button of controls(form).filter(({ type }) => type === "submit")) {
    if (pending) button.setAttribute("aria-disabled", "true");
    else button.removeAttribute("aria-disabled");
  }
}

function guardOf(form: HTMLFormElement, options: GuardOptions<FormData>) {
  const known = guards.get(form);
  const guard = known ?? client.guard(options);
  if (!known) guard.subscribe(() => display(form, guard));
  guards.set(form, guard);
  guard.configure(options);
  return guard;
}

/** The fields that the form names, or else all but its token. Never a secret, since their digest is stored. */
function compared(form: HTMLFormElement, fields: FormData) {
  const named = form.getAttribute("data-semel-same")?.split(/\s+/);
  const secret = controls(form).filter(
    (control) =>
      control.type === "password" ||
      /\b(cc-|one-time-code)/.test(control.getAttribute("autocomplete") ?? ""),
  );
  return [...fields].filter(
    ([name]) =>
      (named?.includes(name) ?? !FORM_TOKEN.test(name)) &&
      !secret.some((input) => input.name === name),
  );
}

async function onSubmit(event: SubmitEvent) {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement) || event.defaultPrevented) return;
  const field = form.getAttribute("data-semel");
  const sending = howToSend(form, submitter);
  if (field === null || sending.method.toLowerCase() !== "post") return;
  event.preventDefault();

  const keyField = field || "attemptId";
  const url = new URL(sending.action || location.href, document.baseURI);
  url.hash = "";
  const fields = new FormData(form, submitter);
  fields.delete(keyField);
  const name = url.pathname;
  const summary = form.getAttribute("data-semel-summary") ?? "";

  const send = (input: FormData, { key, confirm }: Omit<Attempt, "signal">) => {
    input.set(keyField, key);
    if (confirm) input.set("Semel-Confirm", confirm);
    navigate(sending, input);
    // The answer replaces the page. If the page is still here at the timeout, it is unknown.
    return never();
  };
  const guard = guardOf(form, {
    name,
    url: url.href,
    send: (input, attempt) => {
      unseen.set({ key: attempt.key, name, summary, at: Date.now(), state: "unknown" });
      return send(input, attempt);
    },
    // Whoever sees this form again has come back to it, and the table knows what they sent before.
    repeatable: true,
    same: (input) => [url.search, compared(form, input)],
    summary: () => summary,
    timeout: Number(form.getAttribute("data-semel-timeout")) || undefined,
  });
  const earlier = unseen.get();
  // The guard itself deals with one of its own that is still open.
  if (
    earlier?.name === name &&
    guard.canSubmit() &&
    guard.getState().outcome?.state !== "unknown"
  ) {
    const answer = await prompt(earlier, new AbortController().signal);
    if (answer === "same") void send(fields, earlier);
    if (answer !== "new") return;
    disowned.add(earlier.key);
  }

  const outcome = await guard.submit(fields).finally(() => disowned.clear());
  // It has run already. Under its key nothing can run again, and the gateway shows what happened.
  if (outcome?.duplicate && hasRun(outcome)) void send(fields, outcome);
}

// On the window, so that the page's own handlers have had their say.
addEventListener("submit", (event) => void onSubmit(event));
client.subscribe((settled) => {
  document.dispatchEvent(new CustomEvent("semel", { detail: { ...client.getState(), settled } }));
});
