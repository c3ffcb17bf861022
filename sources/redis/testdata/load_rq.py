"""Fills queues with RQ, then exits as a killed worker would.

Usage: python3 load_rq.py URL PAST_UNIX_SECONDS
"""

import os
import sys
from datetime import datetime, timedelta, timezone

from redis import Redis
from rq import Queue, Worker

redis = Redis.from_url(sys.argv[1])
past = datetime.fromtimestamp(int(sys.argv[2]), timezone.utc)


def add(name, count, *args, **options):
    return [Queue(name, connection=redis).enqueue(os.getpid, *args, **options) for _ in range(count)]


def backdate(jobs):
    for job in jobs:
        job.enqueued_at = past.replace(tzinfo=None)
        job.save()


def hold(name, count, until):
    add(name, count)
    for _ in range(count):
        worker = Worker([name], connection=redis)
        worker.register_birth()
        job, _queue = worker.dequeue_job_and_maintain_ttl(None)
        worker.prepare_job_execution(job)
        redis.zadd(f"rq:wip:{name}", {job.id: until.timestamp()}, xx=True)


hold("loaded", 2, until=past + timedelta(days=1))
hold("abandoned", 40, until=past)

backdate(add("loaded", 1))
add("loaded", 6)
for _ in range(3):
    Queue("loaded", connection=redis).enqueue_in(timedelta(days=1), os.getpid)

for _ in range(2):
    Queue("overdue", connection=redis).enqueue_at(past, os.getpid)

backdate(add("jumped", 1))
add("jumped", 1, at_front=True)

backdate(add("huge", 1, os.urandom(3 << 20)))
