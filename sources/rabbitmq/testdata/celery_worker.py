"""Sends tasks that never end, and runs a worker for them.

Usage: python3 celery_worker.py URL QUEUE TASKS early|late
"""

import sys
import threading

from celery import Celery

url, queue, tasks, acks = sys.argv[1:]
app = Celery(broker=url)
app.conf.task_default_queue = queue
app.conf.task_acks_late = acks == "late"


@app.task(name="hold")
def hold():
    threading.Event().wait()


for _ in range(int(tasks)):
    hold.delay()

app.worker_main(["worker", "--pool=threads", "--concurrency=2", f"--hostname={queue}@test"])
