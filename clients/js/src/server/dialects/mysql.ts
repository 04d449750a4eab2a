import { Buffer } from "node:buffer";
import type { Call, Dialect } from "./dialect.js";

const CHANGED_SINCE_SNAPSHOT = 1020;
const LOCK_WAIT_TIMEOUT = 1205;
const LOCK_TABLE_FULL = 1206;
const DEADLOCK = 1213;

const CONFLICTS = [DEADLOCK, CHANGED_SINCE_SNAPSHOT];
// Each of these may have rolled back the transaction, and later writes would commit with no claim.
const FATAL = [...CONFLICTS, LOCK_WAIT_TIMEOUT, LOCK_TABLE_FULL];

function call(name: Call, argumentCount: number): string {
  return `CALL semel_${name}(${Array(argumentCount).fill("FROM_BASE64(?)").join(", ")})`;
}

export const MYSQL: Dialect = {
  name: "mysql",
  prefix: "semel_",
  calls: {
    claim: call("claim", 6),
    finish: call("finish", 4),
    forget: call("forget", 3),
    bind: call("bind", 3),
    unbind: call("unbind", 3),
    send: call("send", 7),
    cancel: call("cancel", 2),
    reschedule: call("reschedule", 3),
  },
  listTables: `SELECT table_name FROM information_schema.tables
               WHERE table_schema = DATABASE() AND LEFT(table_name, 6) = 'semel_'`,
  findClaim: `SELECT 1 FROM information_schema.routines
              WHERE routine_schema = DATABASE() AND routine_name = 'semel_claim'`,
  listQueued: `SELECT r.key, p.body FROM semel_records r JOIN semel_payloads p ON p.record = r.seq
               WHERE r.destination = FROM_BASE64(?) AND r.state IN ('queued', 'waiting')
               ORDER BY r.seq`,
  // The procedures take UTF-8, whatever the connection's character set. Base64 also keeps the
  // largest payload within a packet of 16 MiB, which escaping might not.
  encode: (value) => (value === null ? null : Buffer.from(value).toString("base64")),
  refusal: (error) => error,
  isConflict: ({ number = 0 }) => CONFLICTS.includes(number),
  isFatal: ({ number = 0 }) => FATAL.includes(number),
};
