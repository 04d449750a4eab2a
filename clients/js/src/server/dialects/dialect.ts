import type { Argument } from "../arguments.js";
import type { Diagnosis } from "../diagnosis.js";

export type Call =
  "claim" | "finish" | "forget" | "bind" | "unbind" | "send" | "cancel" | "reschedule";

export type DialectName = "postgres" | "mysql";

/** What the library needs to know of a database. */
export interface Dialect {
  readonly name: DialectName;
  /** What the name of each of Semel's tables starts with. */
  readonly prefix: string;
  /** The SQL of each call. It takes JSON as text, and times in seconds. A truth is 1 or 0. */
  readonly calls: Readonly<Record<Call, string>>;
  /** A query for the full name of each table that has the prefix. */
  readonly listTables: string;
  /** A query that gives a row if the database has the call `claim`. */
  readonly findClaim: string;
  /** A query for the key and the payload of each message that is queued for one destination. */
  readonly listQueued: string;
  /** Gives one argument of a call in the form that its SQL expects. */
  encode(value: Argument): Argument;
  /** Gives an error of a call in the terms of Semel's own SQLSTATEs, where it has that meaning. */
  refusal(error: Diagnosis): Diagnosis;
  /** Says whether an error is a deadlock or a serialization failure. */
  isConflict(error: Diagnosis): boolean;
  /** Says whether the server would wrongly take more statements after this error. */
  isFatal(error: Diagnosis): boolean;
}
