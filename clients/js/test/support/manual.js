import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE } from "./semel.js";

const manual = readFileSync(join(PACKAGE, "../../docs/browser.md"), "utf8");
const blocks = [...manual.matchAll(/^```(\w+)\n(.*?)^```$/gms)];

/** The manual's one example in this language that holds this text. */
export function example(language, text) {
  const found = blocks.filter((block) => block[1] === language && block[2].includes(text));
  assert.equal(found.length, 1, `examples in ${language} that hold ${text}`);
  return found[0][2];
}

/** The examples whose first line is a comment that names a file in this folder, by that name. */
export const exampleFiles = (folder) =>
  Object.fromEntries(
    blocks.flatMap(([, , code]) => {
      const [, path] = /^\/\/ (\S+)\n/.exec(code) ?? [];
      return path?.startsWith(`${folder}/`) ? [[path, code]] : [];
    }),
  );
