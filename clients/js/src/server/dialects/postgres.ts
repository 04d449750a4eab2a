import { WORK_BROKE_TRANSACTION } from "../errors.js";
import type { Dialect } from "./dialect.js";

const SERIALIZATION_FAILURE = "40001";
const DEADLOCK = "40P01";
const IN_FAILED_TRANSACTION = "25P02";
const DATA_EXCEPTIONS = "22";

export const POSTGRES: Dialect = {
  name: "postgres",
  prefix: "semel.",
  calls: {
    // A result is read as text, since an app may have its own way of decoding `jsonb`.
    claim: `SELECT first::int, result::text
            FROM semel.claim($1, $2::text, $3, $4::jsonb, $5::jsonb, semel._seconds($6))`,
    // Prisma cannot read a column of the type `void`.
    finish: "SELECT semel.finish($1, $2::text, $3, $4::jsonb)::text",
    forget: "SELECT semel.forget($1, $2::text, $3)::int",
    bind: "SELECT semel.bind($1, $2, $3::text)",
    unbind: "SELECT semel.unbind($1, $2, $3::text)::int",
    send: "SELECT semel.send($1, $2, $3::jsonb, semel._seconds($4), $5::jsonb, $6, $7)::int",
    cancel: "SELECT semel.cancel($1, $2)",
    reschedule: "SELECT semel.reschedule($1, $2, to_timestamp($3::float8))",
  },
  listTables: "SELECT 'semel.' || tablename FROM pg_tables WHERE schemaname = 'semel'",
  findClaim: `SELECT 1 FROM pg_proc
              WHERE pronamespace = 'semel'::regnamespace AND proname = 'claim'`,
  listQueued: `SELECT r.key, convert_from(p.body, 'UTF8')
               FROM semel.records r JOIN semel.payloads p ON p.record = r.seq
               WHERE r.destination = $1 AND r.state IN ('queued', 'waiting') ORDER BY r.seq`,
  encode: (value) => value,
  refusal(error) {
    if (error.sqlstate === IN_FAILED_TRANSACTION) {
      return { sqlstate: "SE004", message: WORK_BROKE_TRANSACTION };
    }
    return error.sqlstate?.startsWith(DATA_EXCEPTIONS) ? { ...error, sqlstate: "SE001" } : error;
  },
  isConflict: ({ sqlstate }) => sqlstate === SERIALIZATION_FAILURE || sqlstate === DEADLOCK,
  // After any error, the server itself refuses the rest of the transaction.
  isFatal: () => false,
};
