# Two simulated hubs through the whole pipeline: docker compose up, then http://127.0.0.1:8080.
# docs/deploy.md describes the override files in deploy/compose.
name: fleetfold

x-build: &build
  context: .
  args:
    GO_IMAGE: ${GO_IMAGE:-golang:1.26}
    RUNTIME_IMAGE: ${RUNTIME_IMAGE:-scratch}

x-client: &client
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    nats: {condition: service_healthy}

x-environment: &environment
  FLEETFOLD_NATS: nats://nats:4222
  FLEETFOLD_LISTEN: ":8080"

x-fleetfold: &fleetfold
  <<: *client
  # The web service builds it.
  image: fleetfold:local
  pull_policy: never
  environment: *environment
  healthcheck: &healthcheck
    test: [CMD, fleetfold, probe, --ready]
    interval: 5s
    start_period: 1m

services:
  nats:
    extends: {file: deploy/compose/nats.yaml, service: nats}
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats:/data"]

  bridge:
    <<: *fleetfold
    command: [bridge, --simulate, --hub=sim-prod, --stuck-after=1m]

  bridge-staging:
    <<: *fleetfold
    command: [bridge, --simulate, --hub=sim-staging, --stuck-after=1m]

  worker:
    <<: *fleetfold
    command: [worker]
    deploy: {replicas: 2}

  web:
    <<: *fleetfold
    build: {<<: *build, target: fleetfold}
    pull_policy: build
    command: [serve]
    environment:
      <<: *environment
      FLEETFOLD_HUB: sim-prod
      # The data is simulated, and Docker publishes the port on loopback alone.
      FLEETFOLD_BEHIND_PROXY: "true"
      FLEETFOLD_ALLOW_HOST: localhost
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["index:/tmp"]

  alerts:
    <<: *client
    build: {<<: *build, target: alerts}
    command: [-hub=sim-prod, "-listen=127.0.0.1:8080"]
    environment:
      FLEETFOLD_NATS: nats://nats:4222
    healthcheck: *healthcheck

  # docker compose --profile alertmanager up, then http://127.0.0.1:9093.
  alertmanager:
    profiles: [alertmanager]
    image: ${ALERTMANAGER_IMAGE:-prom/alertmanager:v0.28.1}
    command: [--config.file=/etc/alertmanager/alertmanager.yaml, --storage.path=/alertmanager, --cluster.listen-address=]
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./deploy/notify/alertmanager.yaml:/etc/alertmanager/alertmanager.yaml:ro"]

  notifier:
    <<: *fleetfold
    profiles: [alertmanager]
    command: [worker, --notify=/etc/fleetfold/notify.yaml]
    volumes: ["./deploy/compose/notify.yaml:/etc/fleetfold/notify.yaml:ro"]

volumes:
  index:
  nats:
