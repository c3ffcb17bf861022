version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        small-binary:
          files: ["!$test"]
          deny:
            - pkg: text/template
              desc: its reflection stops the linker dropping unused SDK methods, which costs 20 MB
            - pkg: html/template
              desc: as text/template
        # The layers of docs/architecture.md. Each may import only those below it.
        simulate:
          files: ["${base-path}/internal/simulate/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/testkit
        daemon:
          files: ["${base-path}/internal/daemon/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/simulate
            - pkg: github.com/qscaled/qscaled/internal/testkit
        store:
          files: ["${base-path}/internal/store/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/simulate
            - pkg: github.com/qscaled/qscaled/internal/daemon
            - pkg: github.com/qscaled/qscaled/internal/testkit
        api:
          files: ["${base-path}/internal/api/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/simulate
            - pkg: github.com/qscaled/qscaled/internal/daemon
            - pkg: github.com/qscaled/qscaled/internal/store
            - pkg: github.com/qscaled/qscaled/internal/testkit
        config:
          files: ["${base-path}/internal/config/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/simulate
            - pkg: github.com/qscaled/qscaled/internal/daemon
            - pkg: github.com/qscaled/qscaled/internal/store
            - pkg: github.com/qscaled/qscaled/internal/api
            - pkg: github.com/qscaled/qscaled/internal/testkit
        adapters:
          files: ["${base-path}/sources/**", "${base-path}/targets/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/simulate
            - pkg: github.com/qscaled/qscaled/internal/daemon
            - pkg: github.com/qscaled/qscaled/internal/store
            - pkg: github.com/qscaled/qscaled/internal/api
            - pkg: github.com/qscaled/qscaled/internal/config
            - pkg: github.com/qscaled/qscaled/sources
            - pkg: github.com/qscaled/qscaled/targets
            - pkg: github.com/qscaled/qscaled/internal/testkit
        adapter:
          files: ["${base-path}/internal/adapter/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/simulate
            - pkg: github.com/qscaled/qscaled/internal/daemon
            - pkg: github.com/qscaled/qscaled/internal/store
            - pkg: github.com/qscaled/qscaled/internal/api
            - pkg: github.com/qscaled/qscaled/internal/config
            - pkg: github.com/qscaled/qscaled/sources
            - pkg: github.com/qscaled/qscaled/targets
            - pkg: github.com/qscaled/qscaled/internal/testkit
        scaler:
          files: ["${base-path}/scaler/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/simulate
            - pkg: github.com/qscaled/qscaled/internal/daemon
            - pkg: github.com/qscaled/qscaled/internal/store
            - pkg: github.com/qscaled/qscaled/internal/api
            - pkg: github.com/qscaled/qscaled/internal/config
            - pkg: github.com/qscaled/qscaled/sources
            - pkg: github.com/qscaled/qscaled/targets
            - pkg: github.com/qscaled/qscaled/internal/adapter
            - pkg: github.com/qscaled/qscaled/internal/testkit
        base:
          files: ["${base-path}/internal/setting/**", "${base-path}/internal/prose/**", "!$test"]
          deny:
            - pkg: github.com/qscaled/qscaled/internal/simulate
            - pkg: github.com/qscaled/qscaled/internal/daemon
            - pkg: github.com/qscaled/qscaled/internal/store
            - pkg: github.com/qscaled/qscaled/internal/api
            - pkg: github.com/qscaled/qscaled/internal/config
            - pkg: github.com/qscaled/qscaled/sources
            - pkg: github.com/qscaled/qscaled/targets
            - pkg: github.com/qscaled/qscaled/internal/adapter
            - pkg: github.com/qscaled/qscaled/scaler
            - pkg: github.com/qscaled/qscaled/internal/testkit
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  timeout: 10m
  allow-parallel-runners: true
