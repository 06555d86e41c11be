version: "2"

run:
  build-tags: [e2e]
  allow-parallel-runners: true

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/fleetfold/fleetfold]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  # make lint has just run go vet itself.
  disable: [govet]
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocognit
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting

  settings:
    gocognit:
      min-complexity: 30
    gosec:
      # Opening the files and running the programs that the user names is this program's job.
      excludes: [G204, G304, G702, G703]
    nolintlint:
      require-explanation: true
      require-specific: true
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker|Local|LoadLocation)$
          msg: a fold's only clock is fact time
        - pattern: ^(fmt\.(Print|Scan).*|print|println)$
          msg: a fold does no I/O
        - pattern: ^eventlog\.(Log\.(MarkPruned|PurgeFacts|RemoveObsolete)|Hub\.SaveBase|Decisions\.(Floor|Kept|ReadKept|Purge))$
          msg: only internal/prune knows how a log is pruned

    # The layout's import rules. docs/development.md gives the same table in words.
    depguard:
      rules:
        events:
          files: ["**/events/**", "!$test"]
          list-mode: lax
          allow: [github.com/fleetfold/fleetfold/events]
          deny: &ours
            - pkg: github.com/fleetfold/fleetfold
              desc: the layout does not allow this import here
        pure:
          files: ["**/projector/**", "**/internal/products/**", "**/internal/core/**", "!**/internal/core/flow/**", "!**/internal/core/resume/**", "!**/internal/core/wait/**", "!$test"]
          list-mode: strict
          allow:
            - bytes$
            - cmp$
            - crypto/sha256$
            - encoding/binary$
            - errors$
            - fmt$
            - hash$
            - hash/crc32$
            - hash/maphash$
            - iter$
            - maps$
            - math$
            - reflect$
            - regexp$
            - slices$
            - strconv$
            - strings$
            - sync$
            - sync/atomic$
            - time$
            - unicode/utf8$
            - unique$
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/core/bases
            - github.com/fleetfold/fleetfold/internal/core/codec
            - github.com/fleetfold/fleetfold/internal/core/findings
            - github.com/fleetfold/fleetfold/internal/core/fold
            - github.com/fleetfold/fleetfold/internal/core/keep
            - github.com/fleetfold/fleetfold/internal/core/linesum
            - github.com/fleetfold/fleetfold/internal/core/product
            - github.com/fleetfold/fleetfold/internal/core/viewjson
            - github.com/fleetfold/fleetfold/internal/products
            - github.com/fleetfold/fleetfold/projector/internal/fold
            - github.com/go-faster/jx$
            - github.com/go-json-experiment/json
            - github.com/klauspost/compress/s2$
            - k8s.io/apimachinery/pkg/api/resource$
            - k8s.io/apimachinery/pkg/labels$
            - k8s.io/apimachinery/pkg/selection$
        core:
          files: ["**/internal/core/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/fleetfold/fleetfold/eventlog
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/core
            - github.com/fleetfold/fleetfold/internal/segment
          deny: *ours
        segment:
          files: ["**/internal/segment/**", "!$test"]
          list-mode: lax
          allow: [github.com/fleetfold/fleetfold/events, github.com/fleetfold/fleetfold/internal/atomicfile, github.com/fleetfold/fleetfold/internal/core]
          deny: *ours
        eventlog:
          files: ["**/eventlog/**", "**/subscribe/**", "**/schemas/**", "**/internal/prune/**", "**/internal/damage/**", "**/internal/signed/**", "**/internal/atomicfile/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/fleetfold/fleetfold/eventlog
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/core
            - github.com/fleetfold/fleetfold/internal/damage
            - github.com/fleetfold/fleetfold/internal/prune
            - github.com/fleetfold/fleetfold/internal/segment
            - github.com/fleetfold/fleetfold/internal/signed
            - github.com/fleetfold/fleetfold/schemas
          deny: *ours
        bridge:
          files: ["**/k8sbridge/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/fleetfold/fleetfold/eventlog
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/core
            - github.com/fleetfold/fleetfold/internal/products$
            - github.com/fleetfold/fleetfold/k8sbridge/internal
          deny: *ours
        workers:
          files: ["**/workers/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/fleetfold/fleetfold/eventlog
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/core
            - github.com/fleetfold/fleetfold/internal/products$
            - github.com/fleetfold/fleetfold/internal/prune
            - github.com/fleetfold/fleetfold/internal/segment
            - github.com/fleetfold/fleetfold/projector$
          deny: *ours
        replay:
          files: ["**/replay/**", "**/internal/edits/**", "**/internal/members/**", "**/internal/hubs/**", "**/internal/query/**", "**/internal/index/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/fleetfold/fleetfold/eventlog
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/core
            - github.com/fleetfold/fleetfold/internal/products$
            - github.com/fleetfold/fleetfold/internal/prune
            - github.com/fleetfold/fleetfold/internal/atomicfile
            - github.com/fleetfold/fleetfold/internal/damage
            - github.com/fleetfold/fleetfold/projector$
            - github.com/fleetfold/fleetfold/internal/edits
            - github.com/fleetfold/fleetfold/internal/query
            - github.com/fleetfold/fleetfold/internal/segment
            - github.com/fleetfold/fleetfold/replay
            - github.com/fleetfold/fleetfold/subscribe
          deny: *ours
        read-model:
          files: ["**/internal/query/**", "**/internal/index/**", "!$test"]
          deny:
            - pkg: github.com/fleetfold/fleetfold/replay
              desc: replay is built on the read model
        pebble:
          files: ["$all", "!**/internal/index/**"]
          deny:
            - pkg: github.com/cockroachdb/pebble
              desc: only the index is kept in Pebble
        buckets:
          files: ["$all", "!$test", "!**/internal/edge/archives/**", "!**/internal/dev/**"]
          deny:
            - pkg: github.com/minio/minio-go
              desc: only the command speaks S3, so that a subscriber does not link it
        edges:
          files: ["**/cmd/**", "**/internal/edge/**", "!$test"]
          deny:
            - pkg: github.com/fleetfold/fleetfold/internal/dev
              desc: the product does not import its tests' tools
            - pkg: github.com/fleetfold/fleetfold/internal/products/
              desc: products are reached through their list
        jetstream:
          files: ["$all", "!$test", "!**/eventlog/**", "!**/internal/damage/**", "!**/internal/dev/logtest/**"]
          deny:
            - pkg: github.com/nats-io/nats.go/jetstream
              desc: only eventlog speaks JetStream
        nats-server:
          files: ["$all", "!$test", "!**/internal/edge/embedded/**", "!**/internal/dev/**"]
          deny:
            - pkg: github.com/nats-io/nats-server
              desc: only the command embeds a server
        kubernetes:
          files: ["$all", "!$test", "!**/k8sbridge/**", "!**/internal/dev/testhub/**"]
          deny:
            - pkg: k8s.io/client-go
              desc: only k8sbridge speaks Kubernetes

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        text: only internal/prune
        path: ^(eventlog|internal/prune)/
      - linters: [forbidigo]
        text: a fold
        path-except: ^(projector|internal/products|internal/core/(codec|fold|keep|product|viewjson))/
      - linters: [forbidigo]
        path: _test\.go$
      - linters: [staticcheck]
        text: "is deprecated: internal to fleetfold"
