# Three NATS nodes, with three copies of everything:
#
#   docker compose -f docker-compose.yaml -f deploy/compose/cluster.yaml up
#
# A single server's streams do not become replicated, so this is a project with volumes of its own.
name: fleetfold-cluster

x-cluster: &cluster --cluster=nats://0.0.0.0:6222
x-routes: &routes --routes=nats://nats:6222,nats://nats-2:6222,nats://nats-3:6222

x-client: &client
  environment:
    FLEETFOLD_NATS: nats://nats:4222,nats://nats-2:4222,nats://nats-3:4222
    FLEETFOLD_REPLICAS: "3"
  depends_on:
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}

services:
  nats:
    command: [--name=nats, --cluster_name=fleetfold, *cluster, *routes]
  nats-2:
    extends: {file: deploy/compose/nats.yaml, service: nats}
    command: [--name=nats-2, --cluster_name=fleetfold, *cluster, *routes]
    volumes: ["nats-2:/data"]
  nats-3:
    extends: {file: deploy/compose/nats.yaml, service: nats}
    command: [--name=nats-3, --cluster_name=fleetfold, *cluster, *routes]
    volumes: ["nats-3:/data"]

  bridge: *client
  bridge-staging: *client
  worker: *client
  web: *client
  alerts: *client

volumes:
  nats-2:
  nats-3:
