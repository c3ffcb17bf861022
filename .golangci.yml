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
