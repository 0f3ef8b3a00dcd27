# One server:  docker compose up
# A cluster:   docker compose --profile cluster up replica
x-server: &server
  # No image name: each service tags its own build, since two that write one tag at once can fail.
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Running requests get to finish.
  stop_grace_period: 310s

# With no keys given, the server makes one, in /data/api-key.
x-access: &access
  ESTIMAND_API_KEYS: ${ESTIMAND_API_KEYS:-}
  ESTIMAND_CORS_ORIGINS: ${ESTIMAND_CORS_ORIGINS:-}

# Dask runs whatever reaches it, so it publishes no port, and sits on the inner network alone.
x-dask: &dask
  <<: *server
  profiles: [cluster]
  networks: [inner]
  stop_grace_period: 10s
  healthcheck:
    disable: true

services:
  estimand:
    <<: *server
    environment: *access
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  replica:
    <<: *server
    profiles: [cluster]
    deploy:
      replicas: 2
    environment:
      <<: *access
      ESTIMAND_DATABASE_URL: postgresql+psycopg://estimand@/estimand?host=/run/postgresql
      ESTIMAND_DASK_SCHEDULER: tcp://scheduler:8786
    ports: ["127.0.0.1:8001-8002:8000"]
    volumes: ["cluster-data:/data", "database-socket:/run/postgresql"]
    networks: [default, inner]
    depends_on:
      database:
        condition: service_healthy
      worker:
        condition: service_started

  # It has no network: the replicas reach it through a socket on a shared volume, so there is no password to leak.
  database:
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    network_mode: none
    environment:
      POSTGRES_USER: estimand
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes: ["database:/var/lib/postgresql/data", "database-socket:/var/run/postgresql"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, estimand]
      interval: 3s
      retries: 20

  scheduler:
    <<: *dask
    command: [dask, scheduler, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:8787"]

  worker:
    <<: *dask
    deploy:
      replicas: 2
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard, --preload, service.catalogue]
    depends_on: [scheduler]

networks:
  inner:
    internal: true

volumes:
  data:
  cluster-data:
  database:
  database-socket:
