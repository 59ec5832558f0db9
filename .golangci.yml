version: "2"
run:
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        core:
          files:
            - "**/render/bundle/*.go"
            - "**/drift/*.go"
            - "**/safety/*.go"
            - "**/deploy/*.go"
            - "!$test"
          deny:
            - pkg: helm.sh/helm
              desc: the core must not depend on Helm
            - pkg: k8s.io/client-go
              desc: the core must not depend on client-go
        pure:
          files:
            - "**/deploy/internal/**"
            - "**/safety/*.go"
            - "**/internal/{apierror,errkind,fieldowners,object,workload,risk}/*.go"
            - "!$test"
          deny:
            - pkg: context$
              desc: code that decides makes no request, so it needs no context
            - pkg: sync
              desc: code that decides starts no goroutine and shares no state
            - pkg: os
              desc: code that decides does no I/O
            - pkg: net$
              desc: code that decides does no I/O
            - pkg: net/http
              desc: code that decides does no I/O
            - pkg: crypto/rand
              desc: code that decides gives the same answer every time
            - pkg: math/rand
              desc: code that decides gives the same answer every time
            - pkg: github.com/safehelm/safehelm/deploy$
              desc: code that decides knows no Cluster or Store
            - pkg: helm.sh/helm
              desc: the core must not depend on Helm
            - pkg: k8s.io/client-go
              desc: the core must not depend on client-go
        library:
          files: ["!$test", "!**/examples/**", "!**/internal/testenv/**", "!**/internal/integration/**"]
          deny:
            - pkg: helm.sh/helm/v3/pkg/action
              desc: Helm's actions are the tests' oracle, not our engine
            - pkg: sigs.k8s.io/controller-runtime
              desc: the library brings no controller framework
            - pkg: log$
              desc: the library logs only through the caller's slog
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      ignore-rules: [persistance, ouput, levle] # typos that tests make on purpose
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print(|f|ln)|print|println)$
        - pattern: ^time\.(Now|Since|Until|Sleep|After)$
          msg: code that decides is given the time
        - pattern: ^safety\.(Step|Start)$
          msg: only deploy/internal/state moves the state machine
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (_test\.go$|^examples/)
        linters: [forbidigo]
      - path-except: ^(deploy/internal|safety|internal/risk)/
        text: is given the time
      - path: ^deploy/internal/state/
        text: moves the state machine
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/safehelm/safehelm]
