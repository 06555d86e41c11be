apiVersion: v2
name: fleetfold
description: Records a KubeFleet or Open Cluster Management hub on NATS JetStream, and publishes decisions about it
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.27.0-0"
