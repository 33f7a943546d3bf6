version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      # What the protocol deprecates is still ours to implement.
      - linters: [staticcheck]
        text: 'SA1019: .*\b(protocol|v[0-9]{8}|client|server)\b.* is deprecated|SA1019: .* is deprecated: As of 20'

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/mcpmill/mcpmill
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
