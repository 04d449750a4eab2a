// One user's submissions in IndexedDB. `docs/reference/browser.md` specifies the format.

import { omit } from "./content.js";
import { GUEST, NEWS, OPEN_TIMEOUT } from "./limits.js";
import { findSecrets } from "./secrets.js";
import { within } from "./time.js";
import type { Outcome, Unconfirmed } from "./types.js";

export interface Entry extends Unconfirmed {
  /** The digest of what is compared, without its secrets. An entry with none looks like any input. */
  fingerprint?: number;
  /** Version 0.1.0 stored this digest of the whole input. It is erased when it is first read. */
  digest?: number;
  /** The gateway's time when it was submitted. */
  serverAt?: number;
  /** When its latest sender stops waiting, or 0 if the browser has been offline since that one began. */
  deadline: number;
  /** The method and path, if it went through the gateway. */
  request?: string;
  /** More than one submission has used the key, so no one refusal speaks for it. */
  reused?: boolean;
  /** It is settled, and is asked about until this time. Then it is dropped, unless it is news. */
  until?: number;
  /** How it was settled. */
  state?: Outcome["state"];
  /** It has been listed, so its outcome is kept until the user has seen it. */
  news?: boolean;
  /** Another submission about the same thing is done, so a failure of this one is no news. */
  superseded?: boolean;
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

/** Drops the entries that are over, and from the others whatever must no longer be kept. */
const tidy = (entries: Entry[], user: IDBValidKey) =>
  entries.filter((entry) => {
    if (entry.digest) {
      entry.input &&= omit(entry.input, findSecrets(entry.input)[1]);
      delete entry.digest;
    }
    if (!user && Date.now() - entry.at > GUEST) {
      entry.summary = "";
      delete entry.input;
    }
    return (entry.until ?? Infinity) + (entry.news ? NEWS : 0) > Date.now();
  });

export function createTable(user: string) {
  let entries: Entry[] = [];

  const table = {
    persistent: true,

    /**
     * Reads and edits in one transaction, which is the only lock that all tabs share. Once storage has
     * failed the page carries on in memory, from what it last read.
     */
    async change<T>(edit: (entries: Entry[]) => T): Promise<T> {
      try {
        if (table.persistent) {
          const database = await within(OPEN_TIMEOUT, undefined, open);
          const transaction = database.transaction(STORE, "readwrite", { durability: "strict" });
          // It closes when the transaction ends. One that is never kept cannot block another tab's upgrade.
          database.close();
          const store = transaction.objectStore(STORE);
          const write = (row: Entry[], user: IDBValidKey) => {
            row = tidy(row, user);
            if (row.length) store.put(row, user);
            else store.delete(user);
            return row;
          };
          const users = store.getAllKeys();
          const rows = store.getAll();
          return await new Promise((resolve, reject) => {
            transaction.onabort = reject;
            rows.onsuccess = () => {
              let draft: Entry[] = [];
              // Every row is tidied, since its own user may never come back to this browser.
              users.result.forEach((owner, place) => {
                const row = write(rows.result[place] as Entry[], owner);
                if (owner === user) draft = row;
              });
              const result = edit(draft);
              draft = write(draft, user);
              transaction.oncomplete = () => {
                entries = draft;
                resolve(result);
              };
            };
          });
        }
      } catch {
        table.persistent = false;
      }
      return edit((entries = tidy(entries, user)));
    },
  };
  return table;
}
