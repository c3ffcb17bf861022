# A queue, a pool of workers and qscaled. docs/targets/compose.md says how to run it.
name: qscaled-example

services:
  queue:
    image: redis:7-alpine
    restart: unless-stopped
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  # A service that qscaled scales must have no container_name, fixed host port or static address.
  worker:
    image: redis:7-alpine
    command: [sh, /worker.sh]
    volumes:
      - ./worker.sh:/worker.sh:ro
    restart: unless-stopped
    stop_grace_period: 1m # longer than the longest job
    depends_on:
      queue: {condition: service_healthy}

  qscaled:
    build: ../..
    image: qscaled:local
    pull_policy: never
    environment:
      QSCALED_POOLS__JOBS__TARGET__PROJECT: ${COMPOSE_PROJECT_NAME} # follows `docker compose -p`
    volumes:
      - ./qscaled.toml:/etc/qscaled/config.toml:ro
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - state:/var/lib/qscaled
    group_add:
      - ${DOCKER_GID:?set it to the group of the Docker socket, from `stat -c %g /var/run/docker.sock`, or to 0 on Docker Desktop}
    ports:
      - 127.0.0.1:9712:9712
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    # This also makes `docker compose down` stop qscaled first, so that it does not replace the workers.
    depends_on: [worker]

volumes:
  state:
