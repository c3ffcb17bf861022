// Fills queues with BullMQ, then exits as a killed worker would.
// Usage: node load.js PACKAGE PORT PAST_UNIX_SECONDS
const [library, port, pastSeconds] = process.argv.slice(2);
const { FlowProducer, Queue, Worker } = require(library);

const connection = { host: "127.0.0.1", port: Number(port) };
const past = Number(pastSeconds) * 1000;
const minute = 60_000;
const day = 1440 * minute;

const open = (name, options) => new Queue(name, { connection, ...options });

async function add(queue, count, options) {
  for (let i = 0; i < count; i++) await queue.add("job", {}, options);
}

// work takes count jobs by hand and passes each to finish, which may leave it active.
async function work(name, count, finish = () => {}, options = {}) {
  const worker = new Worker(name, null, { connection, metrics: { maxDataPoints: 10 }, lockDuration: day, ...options });
  for (let i = 0; i < count; i++) await finish(await worker.getNextJob("token"));
}
const complete = (job) => job.moveToCompleted("done", "token", false);
const fail = (job) => job.moveToFailed(new Error("failed"), "token", false);

async function main() {
  await open("empty").getWaitingCount();

  const loaded = open("loaded");
  await add(loaded, 6);
  await work("loaded", 3, complete);
  await work("loaded", 1, fail);
  await work("loaded", 2);
  await add(loaded, 1, { timestamp: past, jobId: "custom" });
  await add(loaded, 4);
  await add(loaded, 2, { priority: 5 });
  await add(loaded, 3, { delay: day });

  await add(open("overdue"), 2, { timestamp: past - minute, delay: minute });

  const paused = open("paused");
  await add(paused, 2, { timestamp: past });
  await paused.pause();
  await add(paused, 1);

  const priorities = open("priorities");
  await add(priorities, 1, { priority: 1 });
  await add(priorities, 1, { priority: 7, timestamp: past });
  await add(priorities, 1, { priority: 7 });
  await add(priorities, 1, { priority: 2_000_000 });

  const manyPriorities = open("many-priorities");
  for (let priority = 1; priority <= 12; priority++) await add(manyPriorities, 1, { priority });

  const promoted = open("promoted");
  await (await promoted.add("job", {}, { timestamp: past - day, delay: day })).promote();

  const retried = open("retried");
  await add(retried, 1, { timestamp: past, attempts: 2 });
  await work("retried", 1, fail);

  await new FlowProducer({ connection }).add({
    name: "parent",
    queueName: "parents",
    opts: { timestamp: past },
    children: [{ name: "child", queueName: "children" }],
  });
  await work("children", 1, complete);

  await add(open("abandoned"), 40);
  await work("abandoned", 40, undefined, { lockDuration: 1 });

  const capped = open("capped");
  await capped.setGlobalConcurrency(3);
  await add(capped, 20, { timestamp: past });

  await open("limited").setGlobalRateLimit(10, 1000);
  await add(open("limited-by-worker"), 2);
  await work("limited-by-worker", 1, complete, { limiter: { max: 1, duration: day } });

  await add(open("prefixed", { prefix: "{app}" }), 2, { timestamp: past });
  await open("huge").add("job", { text: "x".repeat(3 << 20) }, { timestamp: past });
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
