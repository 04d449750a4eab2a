import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

/** Serves on a free port until the test ends. */
export async function serve(t, handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** Waits for a condition. The limit only turns a hang into a failure. */
export async function until(condition) {
  for (let looks = 0; looks < 2400; looks++) {
    const met = await condition();
    if (met) return met;
    await sleep(25);
  }
  throw new Error(`This never came true: ${condition}`);
}

/** A promise that the test resolves with `open()`. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}
