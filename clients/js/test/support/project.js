// A project of a user's, which has the package as `npm pack` makes it.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PACKAGE, run } from "./semel.js";

/** Gives the packed file's path. It is built already, and other tests are reading `dist`. */
export async function pack(folder) {
  const args = ["pack", "--ignore-scripts", "--json", "--pack-destination", folder];
  const { stdout } = await run("npm", args, { cwd: PACKAGE });
  return join(folder, JSON.parse(stdout)[0].filename);
}

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(
      join(folder, path),
      typeof content === "string" ? content : JSON.stringify(content),
    );
  }
}
