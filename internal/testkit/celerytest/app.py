"""A Celery app whose one task records how long it waited, and then sleeps.

Run as a program, it sends a task for each line of input: QUEUE SECONDS.
"""

import json
import sys
import time
from pathlib import Path

from celery import Celery

here = Path(__file__).parent
app = Celery()
app.conf.update(json.loads((here / "settings.json").read_text()))


def record(name, line):
    with open(here / name, "a") as log:
        log.write(f"{line}\n")


@app.task(name="sleep")
def sleep(sent, seconds):
    began = time.time()
    record("started", began - sent)
    while (left := began + seconds - time.time()) > 0 and not (here / "release").exists():
        time.sleep(min(left, 0.1))
    record("finished", time.time() - began)


if __name__ == "__main__":
    for line in sys.stdin:
        queue, seconds = line.split()
        sleep.apply_async((time.time(), float(seconds)), queue=queue)
        record("sent", time.time())
