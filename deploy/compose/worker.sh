#!/bin/sh
# An example worker. It does one job a second, and on SIGTERM it finishes its current job and exits.
stopping=
trap 'stopping=yes' TERM

while [ -z "$stopping" ]; do
  job=$(redis-cli -h queue BLMOVE jobs jobs:processing RIGHT LEFT 1) || sleep 1
  if [ -n "$job" ]; then
    sleep 1
    redis-cli -h queue LREM jobs:processing 1 "$job" >/dev/null
    echo "finished job $job"
  fi
done
