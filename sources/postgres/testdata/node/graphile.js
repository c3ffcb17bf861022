// Fills a database through Graphile Worker: node graphile.js URL OLDEST
// It exits with jobs still locked, as a killed worker does.
import { makeWorkerUtils, run, runOnce } from "graphile-worker";

const [connectionString, oldest] = process.argv.slice(2);
const utils = await makeWorkerUtils({ connectionString });
await utils.migrate();

async function add(count, task, options = {}) {
  for (let i = 0; i < count; i++) await utils.addJob(task, {}, options);
}

// A job that has used up its attempts stays in the table.
await add(1, "documents", { maxAttempts: 1 });
const fail = () => Promise.reject(new Error("this job is meant to fail"));
await runOnce({ connectionString, taskList: { documents: fail } });

await add(2, "documents");
await new Promise((bothRunning) => {
  let running = 0;
  const hang = () => new Promise(() => ++running === 2 && bothRunning());
  run({ connectionString, crontab: "0 3 29 2 * periodic", concurrency: 2, noHandleSignals: true, taskList: { documents: hang } });
});
const crontabs = (client) => client.query("SELECT FROM graphile_worker._private_known_crontabs");
while (!(await utils.withPgClient(crontabs)).rowCount);

await add(4, "documents");
await add(1, "documents", { runAt: new Date(oldest) });
await add(3, "documents", { runAt: new Date(Date.now() + 24 * 60 * 60 * 1000) });
await add(1, "serial");
await add(4, "serial", { queueName: "customer-1" });
await add(2, "serial", { queueName: "customer-2" });
process.exit(0);
