// Submits fields the way that the browser would have, so that the answer becomes the page.

/** The attributes of a form that say how it is sent. A submit button overrides each as `form…`. */
const SENDING = ["action", "method", "enctype", "target", "accept-charset"] as const;

export type Sending = Record<(typeof SENDING)[number], string>;

/** By attribute, since a field named "action" or "method" hides the form's property. */
export const howToSend = (form: HTMLFormElement, submitter: HTMLElement | null) =>
  Object.fromEntries(
    SENDING.map((name) => [
      name,
      submitter?.getAttribute(`form${name}`) ?? form.getAttribute(name) ?? "",
    ]),
  ) as Sending;

let carrier: HTMLFormElement | undefined;

function toInput([name, value]: [string, FormDataEntryValue]) {
  const input = document.createElement("input");
  input.name = name;
  if (typeof value === "string") {
    input.type = "hidden";
    input.value = value;
  } else {
    const chosen = new DataTransfer();
    if (value.name) chosen.items.add(value);
    input.type = "file";
    input.files = chosen.files;
  }
  return input;
}

/**
 * From a hidden form of its own. The visible one may have been edited since, and a key that was put
 * there would be left for Back, or for another script, to send again.
 */
export function navigate(sending: Sending, fields: FormData) {
  if (carrier) Element.prototype.remove.call(carrier);
  carrier = document.createElement("form");
  carrier.hidden = true;
  for (const name of SENDING) if (sending[name]) carrier.setAttribute(name, sending[name]);
  carrier.append(...[...fields].map(toInput));
  document.body.append(carrier);
  HTMLFormElement.prototype.submit.call(carrier);
}
