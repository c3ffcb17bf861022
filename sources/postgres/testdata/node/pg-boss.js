// Fills a database through pg-boss: node pg-boss.js URL OLDEST MAJOR_VERSION
const [url, oldest, major] = process.argv.slice(2);
const library = await import(`pg-boss-${major}`);
const PgBoss = library.PgBoss ?? library.default;

const boss = new PgBoss({ connectionString: url, supervise: false, schedule: false });
await boss.start();
for (const queue of ["documents", "idle", "other", "paused"]) await boss.createQueue(queue);

async function send(count, queue, options = {}) {
  for (let i = 0; i < count; i++) await boss.send(queue, {}, options);
}

// Of four jobs taken, one completes, one fails and is due again, and two stay active.
await send(4, "documents", { retryLimit: 3, retryDelay: 0 });
const [done, failed] = await boss.fetch("documents", { batchSize: 4 });
await boss.complete("documents", done.id);
await boss.fail("documents", failed.id);

await send(3, "documents");
await send(1, "documents", { startAfter: new Date(oldest) });
await send(3, "documents", { startAfter: 24 * 60 * 60 });
await send(7, "other");

await boss.createQueue("singleton", { policy: "singleton" });
await send(4, "singleton", { singletonKey: "customer-1" });
await send(2, "singleton", { singletonKey: "customer-2" });
await boss.createQueue("periodic");
await boss.schedule("periodic", "0 3 * * *");

if (major >= 12) {
  await boss.pauseQueue("paused");
  await boss.flow([
    { ref: "first", name: "other", data: {} },
    { ref: "blocked", name: "documents", data: {}, dependsOn: ["first"] },
  ]);
}
await boss.stop({ graceful: false });
