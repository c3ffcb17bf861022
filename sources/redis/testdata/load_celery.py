"""Fills queues with Celery, and kills the worker that holds some of the tasks.

Usage: python3 load_celery.py URL
"""

import multiprocessing
import sys
import time

from celery import Celery
from kombu import Exchange, Queue
from redis import Redis

url = sys.argv[1]
redis = Redis.from_url(url)
DAY = 86400

app = Celery(broker=url)
app.conf.task_queues = [
    Queue("loaded", routing_key="loaded"),
    Queue("early", routing_key="early"),
    Queue("eta", routing_key="eta"),
    Queue("topic", Exchange("feeds", type="topic"), routing_key="feed.#"),
]


def hold():
    redis.incr("started")
    time.sleep(DAY)


late = app.task(name="late", acks_late=True)(hold)
early = app.task(name="early")(hold)


def work():
    app.worker_main(["worker", "--pool=threads", "--concurrency=4", "--without-mingle", "--without-gossip", "--without-heartbeat"])


worker = multiprocessing.Process(target=work)
worker.start()
try:
    for _ in range(2):
        late.apply_async(queue="loaded")
    for _ in range(3):
        late.apply_async(queue="loaded", countdown=DAY)
    late.apply_async(queue="eta", countdown=DAY)
    late.apply_async(queue="topic", routing_key="feed.news")
    early.apply_async(queue="early")
    # Of the eight tasks, four run, and only the one acknowledged early leaves the hash.
    while redis.get("started") != b"4" or redis.hlen("unacked") != 7:
        if not worker.is_alive():
            sys.exit("the worker stopped")
        time.sleep(0.05)
finally:
    worker.kill()
    worker.join()

# A killed worker's blocking read lasts until Redis notices.
while redis.info("clients")["blocked_clients"]:
    time.sleep(0.05)

for priority in range(10):
    late.apply_async(queue="loaded", priority=priority)
late.apply_async(queue="unclaimed", countdown=DAY)

tuned = Celery(broker=url, set_as_current=False)
tuned.conf.broker_transport_options = {"global_keyprefix": "app/", "sep": ":", "priority_steps": list(range(10))}
for priority in (0, 1, 8):
    tuned.send_task("late", queue="tuned", priority=priority)

piped = Celery(broker=url, set_as_current=False)
piped.conf.broker_transport_options = {**tuned.conf.broker_transport_options, "sep": "||"}
for _ in range(30):
    piped.send_task("late", queue="piped", priority=5)
