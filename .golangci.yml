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
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print(|f|ln)|print|println)$
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (_test\.go$|^examples/)
        linters: [forbidigo]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/safehelm/safehelm]
