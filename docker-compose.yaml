# Slipway in containers, on the local target. docs/local.md explains it.
#
#   export SLIPWAY_TOKEN=$(openssl rand -hex 16)
#   docker compose up --build --detach --wait --scale seeder=3
name: slipway

x-settings: &settings
  SLIPWAY_TARGET: local
  SLIPWAY_DATA_DIR: /data
  SLIPWAY_NATS_URL: nats://${SLIPWAY_TOKEN:?set it to a secret of letters and digits}@nats:4222
  SLIPWAY_ETCD_ENDPOINTS: http://etcd:2379
  SLIPWAY_REGISTRY_ADDRESS: registry:5000
  SLIPWAY_REGISTRY_PLAIN_HTTP: "true"
  SLIPWAY_SOURCES_ALLOW_ADDRESSES: ${SLIPWAY_SOURCES_ALLOW_ADDRESSES:-}

x-slipway: &slipway
  build: {context: ., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped

x-stage: &stage
  <<: *slipway
  environment: *settings
  volumes: [data:/data]
  stop_grace_period: 30s
  depends_on:
    nats: {condition: service_healthy}
    etcd: {condition: service_healthy}
    registry: {condition: service_healthy}

x-healthcheck: &healthcheck
  interval: 2s
  retries: 30

services:
  # A service that publishes a port cannot be scaled. This one holds the ports,
  # and every planner and deployer joins its network.
  ports:
    <<: *slipway
    entrypoint: [sleep, infinity]
    ports:
      - 127.0.0.1:7420:7420
      - 127.0.0.1:20000-20049:20000-20049

  planner:
    <<: *stage
    command: [serve, planner]
    network_mode: service:ports
    environment:
      <<: *settings
      SLIPWAY_API_LISTEN: 0.0.0.0:7420
      SLIPWAY_API_SHARE_PORT: "true"
      SLIPWAY_API_TOKEN: ${SLIPWAY_TOKEN}
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7420/healthz"]

  builder:
    <<: *stage
    command: [serve, builder]

  seeder:
    <<: *stage
    command: [serve, seeder]

  deployer:
    <<: *stage
    command: [serve, deployer]
    network_mode: service:ports
    environment:
      <<: *settings
      SLIPWAY_LOCAL_BIND: 0.0.0.0
      SLIPWAY_LOCAL_FIRST_PORT: "20000"
      SLIPWAY_LOCAL_LAST_PORT: "20049"

  nats:
    image: nats:2.15.3-alpine
    command: [--config, /etc/nats/slipway.conf, --store_dir, /data, --http_port, "8222", --auth, "${SLIPWAY_TOKEN}"]
    restart: unless-stopped
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - nats:/data
      - ./deploy/nats.conf:/etc/nats/slipway.conf:ro
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  etcd:
    image: gcr.io/etcd-development/etcd:v3.7.4
    command:
      - /usr/local/bin/etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --auto-compaction-mode=periodic
      - --auto-compaction-retention=10m
      - --log-level=warn
    restart: unless-stopped
    volumes: [etcd:/data]
    healthcheck:
      <<: *healthcheck
      test: [CMD, /usr/local/bin/etcdctl, endpoint, health]

  registry:
    image: registry:3
    environment:
      REGISTRY_LOG_LEVEL: warn
      OTEL_TRACES_EXPORTER: none
    restart: unless-stopped
    volumes: [registry:/var/lib/registry]
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:5000/v2/"]

volumes:
  data:
  nats:
  etcd:
  registry:
