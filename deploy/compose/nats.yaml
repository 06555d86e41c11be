# What every NATS node has in common. The other files extend it.
services:
  nats:
    image: ${NATS_IMAGE:-nats:2.15-alpine}
    entrypoint: [nats-server, --config=/etc/nats/fleetfold.conf]
    command: [--name=nats]
    restart: unless-stopped
    volumes: ["./nats.conf:/etc/nats/fleetfold.conf:ro"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-enabled-only=true"]
      interval: 2s
      start_period: 1m
