import { FIRST_PAUSE, MAX_PAUSE } from "./limits.js";

/** Rejects when the time is up or `outer` aborts, whether or not `work` heeds its own signal. */
export async function within<T>(
  ms: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => T | PromiseLike<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const inner = new AbortController();
  const { signal } = inner;
  const stop = () => inner.abort(outer?.reason ?? new DOMException("No answer", "TimeoutError"));
  const timer = setTimeout(stop, ms);
  outer?.addEventListener("abort", stop);
  try {
    return await new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason as Error));
      Promise.resolve(work(signal)).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", stop);
  }
}

export const never = () => new Promise<never>(() => {});

/** Ends early, and quietly, if the signal aborts. */
export const sleep = (ms: number, signal: AbortSignal) => within(ms, signal, never).catch(() => {});

/** The jitter keeps clients that failed together from coming back together. */
export const backoff = (round: number) =>
  (Math.min(FIRST_PAUSE * 2 ** round, MAX_PAUSE) * (1 + Math.random())) / 2;
