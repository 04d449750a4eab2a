// One user's submissions in IndexedDB. `docs/browser.md` specifies the format.

import { OPEN_TIMEOUT } from "./limits.js";
import { within } from "./time.js";
import type { Unconfirmed } from "./types.js";

export interface Entry extends Unconfirmed {
  digest: number;
  /** When its latest sender stops waiting. */
  deadline: number;
  /** The method and path, if it went through the gateway. */
  request?: string;
  /** More than one submission has used the key, so no one refusal speaks for it. */
  reused?: boolean;
  /** It is settled, and is dropped at this time. Only a done one stays at all. */
  until?: number;
}

/** A release whose entries this one would misread must keep them in a store of another name. */
const STORE = "submissions.v1";

/** No version is asked for, so the database still opens after a later release has upgraded it. */
const open = () =>
  new Promise<IDBDatabase>((resolve, reject) => {
    const request = indexedDB.open("semel");
    request.onupgradeneeded = () => request.result.createObjectStore(STORE);
    request.onsuccess = () => resolve(request.result);
    request.onerror = reject;
  });

const current = (entries: Entry[] = []) =>
  entries.filter(({ until = Infinity }) => until > Date.now());

export function createTable(user: string) {
  let entries: Entry[] = [];

  const table = {
    persistent: true,

    /**
     * Reads and edits in one transaction, which is the only lock that all tabs share. Once storage has
     * failed the page carries on in memory, from what it last read.
     */
    async change<T>(edit: (entries: Entry[]) => T): Promise<T> {
      let database: IDBDatabase | undefined;
      try {
        if (table.persistent) {
          database = await within(OPEN_TIMEOUT, undefined, open);
          const transaction = database.transaction(STORE, "readwrite", { durability: "strict" });
          const store = transaction.objectStore(STORE);
          const read = store.get(user);
          return await new Promise((resolve, reject) => {
            transaction.onabort = reject;
            read.onsuccess = () => {
              const draft = current(read.result as Entry[] | undefined);
              const result = edit(draft);
              const kept = current(draft);
              if (kept.length) store.put(kept, user);
              else store.delete(user);
              transaction.oncomplete = () => {
                entries = kept;
                resolve(result);
              };
            };
          });
        }
      } catch {
        table.persistent = false;
      } finally {
        // A connection that is never kept cannot go stale, or block another tab's upgrade.
        database?.close();
      }
      return edit((entries = current(entries)));
    },
  };
  return table;
}
