import { join } from "node:path";
import { rolldown } from "rolldown";
import { PACKAGE } from "./semel.js";

/** Bundles a file of `test/pages`, which imports the built package by its name. */
export async function bundle(file, options, output) {
  const bundler = await rolldown({
    input: join(PACKAGE, "test/pages", file),
    platform: "browser",
    // "use client" means something only to a framework that has server components.
    checks: { moduleLevelDirective: false },
    ...options,
  });
  const { output: chunks } = await bundler.generate({ format: "esm", ...output });
  await bundler.close();
  return chunks[0].code;
}
