# A real hub, named "default", in place of the simulated ones:
#
#   kubectl config view --minify --flatten > ~/hub.yaml
#   export HUB_KUBECONFIG=~/hub.yaml HUB_KUBECONFIG_OWNER=$(id -u) FLEETFOLD_TOKEN=$(openssl rand -hex 16)
#   docker compose -f docker-compose.yaml -f deploy/compose/kubeconfig.yaml up
services:
  bridge:
    # The host's network reaches whatever kubectl does, such as a kind cluster on loopback.
    network_mode: host
    command: [bridge, --kubeconfig=/kubeconfig, "--nats=nats://127.0.0.1:4222"]
    environment:
      FLEETFOLD_LISTEN: 127.0.0.1:8081
    user: ${HUB_KUBECONFIG_OWNER:?set it to the numeric user who may read the kubeconfig}
    volumes:
      - type: bind
        source: ${HUB_KUBECONFIG:?set it to the hub's kubeconfig file}
        target: /kubeconfig
        read_only: true

  bridge-staging:
    profiles: [simulated]

  web:
    environment:
      FLEETFOLD_HUB: default
      FLEETFOLD_BEHIND_PROXY: "false"
      FLEETFOLD_TOKEN: ${FLEETFOLD_TOKEN:?set it to a secret, which the page will ask for}

  alerts:
    command: [-hub=default, "-listen=127.0.0.1:8080"]
