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
        projector:
          files: ["**/projector/**", "**/internal/plain/**", "!$test", "!**/projector/internal/foldtest/**"]
          list-mode: strict
          allow:
            - bytes$
            - cmp$
            - encoding/binary$
            - errors$
            - fmt$
            - hash/crc32$
            - hash/maphash$
            - iter$
            - maps$
            - math$
            - reflect$
            - slices$
            - strconv$
            - strings$
            - sync$
            - sync/atomic$
            - time$
            - unicode/utf8$
            - unique$
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/plain
            - github.com/fleetfold/fleetfold/projector
            - github.com/go-faster/jx$
            - github.com/go-json-experiment/json
            - k8s.io/apimachinery/pkg/api/resource$
            - k8s.io/apimachinery/pkg/labels$
            - k8s.io/apimachinery/pkg/selection$
        eventlog:
          files: ["**/eventlog/**", "**/schemas/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/flow
            - github.com/fleetfold/fleetfold/internal/plain
            - github.com/fleetfold/fleetfold/internal/wait
            - github.com/fleetfold/fleetfold/schemas
          deny: *ours
        bridge-and-subscribers:
          files: ["**/k8sbridge/**", "**/subscribe/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/fleetfold/fleetfold/eventlog
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/plain
            - github.com/fleetfold/fleetfold/internal/wait
            - github.com/fleetfold/fleetfold/k8sbridge/internal
          deny: *ours
        workers-and-replay:
          files: ["**/workers/**", "**/replay/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/fleetfold/fleetfold/eventlog
            - github.com/fleetfold/fleetfold/events
            - github.com/fleetfold/fleetfold/internal/flow
            - github.com/fleetfold/fleetfold/internal/wait
            - github.com/fleetfold/fleetfold/projector
            - github.com/fleetfold/fleetfold/replay
          deny: *ours
        jetstream:
          files: ["$all", "!$test", "!**/eventlog/**", "!**/internal/logtest/**"]
          deny:
            - pkg: github.com/nats-io/nats.go/jetstream
              desc: only eventlog speaks JetStream
        nats-server:
          files: ["$all", "!$test", "!**/internal/**"]
          deny:
            - pkg: github.com/nats-io/nats-server
              desc: only the command embeds a server
        kubernetes:
          files: ["$all", "!$test", "!**/k8sbridge/**", "!**/internal/testhub/**"]
          deny:
            - pkg: k8s.io/client-go
              desc: only k8sbridge speaks Kubernetes

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^projector/
      - linters: [forbidigo]
        path: _test\.go$|/foldtest/
