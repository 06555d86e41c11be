# false installs nothing, as a parent chart's condition may ask.
enabled: true

# The hub's name in the store. Hubs that share a store need different names.
hub: default

image:
  # Build the repository's Dockerfile, and push the image where the hub can pull it.
  repository: fleetfold
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The chart runs no NATS server. Each Secret below is one that you create, in the release's namespace.
nats:
  # Commas separate several servers. A URL with a password belongs in urlSecret.
  url: ""
  # Holds the URL under the key "url".
  urlSecret: ""
  # Holds a credentials file under the key "nats.creds".
  credentialsSecret: ""
  # Holds an NKey seed under the key "nats.nk".
  nkeySecret: ""
  # Holds the authorities to trust under the key "ca.crt".
  caSecret: ""
  # Holds a client certificate under the keys "tls.crt" and "tls.key".
  certificateSecret: ""
  # Copies of each new stream: 3 on a JetStream cluster.
  replicas: 1
  # The cap of each stream, such as 20Gi.
  maxStreamBytes: ""

archive:
  # With s3://BUCKET/PREFIX here, the workers seal old history into it and purge that from the store.
  to: ""
  # How much stays in the store: an age, or a size such as 2Gi.
  keep: 30d
  # Holds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL, as far as the bucket needs them.
  envSecret: ""

bridge:
  # One records, and the others stand by. 0 leaves the bridge and its roles out.
  replicas: 2
  # Carry out allowed evictions. It adds the right to delete bindings and to answer evictions.
  enforce: false
  # Record the names and labels of all other objects. It adds the right to list everything, Secrets included.
  recordResources: false
  rules: kubefleet-0.3
  # With both Secrets, a Service named RELEASE-audit takes the hub's audit events on port 443, so that edits have authors.
  audit:
    # Holds the token that the hub must send, under the key "token".
    tokenSecret: ""
    # Holds the webhook's certificate under the keys "tls.crt" and "tls.key".
    certificateSecret: ""
    # An API server does not use the cluster's DNS, so give it an address that will not change.
    clusterIP: ""
  # Such as --stuck-after=20m.
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}

worker:
  # Workers share all the store's hubs, so one release's are enough.
  replicas: 2
  # Holds notify.yaml, and the templates and secrets that it names as files. The workers then notify its receivers.
  notifySecret: ""
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}

web:
  # Above 0, the page needs tokenSecret or behindProxy.
  replicas: 0
  # Holds the token that the page and the API ask for, under the key "token".
  tokenSecret: ""
  # Ask for no token. Only a proxy that checks who may look should then be able to reach the Service.
  behindProxy: false
  extraArgs: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}

# These apply to every pod.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
affinity: {}
tolerations: []
# Variables as a container has them, such as FLEETFOLD_METRICS_TOKEN from a Secret.
extraEnv: []
