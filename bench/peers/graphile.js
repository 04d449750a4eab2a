// graphile-worker drains a queue of HTTP calls, as the relay does. Prints the time that it took.
//
//   node graphile.js DATABASE_URL RECEIVER_URL COUNT CONCURRENCY [batched]
import { setTimeout as sleep } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { Pool } from "undici";

function fail(reason) {
  console.error(reason);
  process.exit(1);
}

const [connectionString, receiverUrl, ...rest] = process.argv.slice(2);
const [count, concurrency, mode] = [Number(rest[0]), Number(rest[1]), rest[2]];
if (![count, concurrency].every((it) => Number.isInteger(it) && it > 0) || (mode && mode !== "batched")) {
  fail("Usage: node graphile.js DATABASE_URL RECEIVER_URL COUNT CONCURRENCY [batched]");
}

// The settings behind the figures on graphile-worker's performance page. It has a connection for
// each job and one to spare, with batching and without; the default of 10 would hold the jobs back.
const worker = {
  connectionString,
  logger: new Logger(() => () => {}),
  concurrentJobs: concurrency,
  maxPoolSize: Math.max(10, concurrency + 1),
  ...(mode && {
    localQueue: { size: Math.max(500, concurrency + 1) },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  }),
};

const utils = await makeWorkerUtils({ preset: { worker } });
const query = (sql, values) => utils.withPgClient((client) => client.query(sql, values));
const JOBS = "graphile_worker._private_jobs";
const isEmpty = async () => (await query(`SELECT FROM ${JOBS} LIMIT 1`)).rowCount === 0;

if (!(await isEmpty())) fail("The database still holds jobs from another run.");
// The jobs are made in the server, so that they add nothing to this process's peak memory.
await query(
  `SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
     SELECT json_populate_record(NULL::graphile_worker.job_spec, json_build_object(
       'identifier', 'post',
       'payload', json_build_object('order', n, 'sku', 'teapot-blue', 'quantity', 2)))
     FROM generate_series(1, $1::int) n))`,
  [count],
);
await query(`VACUUM ANALYZE ${JOBS}`);
await query("CHECKPOINT");

const receiver = new URL(receiverUrl);
const path = receiver.pathname + receiver.search;
const connections = new Pool(receiver.origin, { connections: concurrency });

// undici drains the queue in about 30% less time than node:http with a keep-alive agent.
function send(body, key) {
  const headers = { "content-type": "application/json", "idempotency-key": key };
  return new Promise((resolve, reject) => {
    let status;
    connections.dispatch({ method: "POST", path, headers, body }, {
      onRequestStart() {},
      onResponseStart: (_controller, code) => void (status = code),
      onResponseData() {},
      onResponseEnd: () => resolve(status),
      onResponseError: (_controller, error) => reject(error),
    });
  });
}

let [calls, answered, allAnswered] = [0, 0];
const lastAnswer = new Promise((resolve) => (allAnswered = resolve));

async function post(payload, { job }) {
  calls += 1;
  const status = await send(JSON.stringify(payload), `job-${job.id}`);
  if (status < 200 || status > 299) throw new Error(`The receiver answered ${status}.`);
  if (++answered === count) allAnswered();
}

const started = performance.now();
const runner = await run({ preset: { worker }, taskList: { post }, parsedCronItems: [], noHandleSignals: true });
// Retries back off for days, and the log is silent, so say why a run is slow.
runner.events.once("job:error", ({ error }) => console.error(`A job failed, and will be retried: ${error}`));

// Polling starts only after the last call, so that it takes nothing from the worker.
await Promise.race([lastAnswer, runner.promise.then(() => fail("The worker stopped early."))]);
while (!(await isEmpty())) await sleep(1);
const seconds = (performance.now() - started) / 1000;

console.log(JSON.stringify({ seconds, calls, peak_mib: process.resourceUsage().maxRSS / 1024 }));
process.exit(0);
