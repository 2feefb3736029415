version: "2"

run:
  build-tags: [external]

formatters:
  enable: [gofmt, goimports]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [bodyclose, errcheck, gocognit]
      - path: _test\.go # bad input is their job
        text: is a misspelling|suspicious whitespace

  settings:
    gocognit:
      min-complexity: 30
    gocritic:
      disabled-checks: [appendAssign] # building in a reused buffer is how the hot paths avoid allocation
    staticcheck:
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1001, -QF1008] # the defaults, less two matters of taste
    nolintlint:
      require-explanation: true
      require-specific: true

    # Imports point one way: cmd > simulations > proxy > node > cluster > crdt, rules > region.
    # Tests may reach further, to set up what they test.
    depguard:
      rules:
        region:
          files: ["${base-path}/region/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tidegate/tidegate/region
          deny: &upwards
            - pkg: github.com/tidegate/tidegate
              desc: against the direction of imports
        crdt:
          files: ["${base-path}/crdt/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tidegate/tidegate/crdt
          deny: *upwards
        rules:
          files: ["${base-path}/rules/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tidegate/tidegate/rules
            - github.com/tidegate/tidegate/region
          deny: *upwards
        cluster:
          files: ["${base-path}/cluster/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tidegate/tidegate/cluster
            - github.com/tidegate/tidegate/crdt
            - github.com/tidegate/tidegate/region
            - github.com/tidegate/tidegate/rules
          deny: *upwards
        node:
          files: ["${base-path}/node/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tidegate/tidegate/node
            - github.com/tidegate/tidegate/cluster
            - github.com/tidegate/tidegate/crdt
            - github.com/tidegate/tidegate/region
            - github.com/tidegate/tidegate/rules
          deny: *upwards
        proxy:
          files: ["${base-path}/proxy/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tidegate/tidegate/proxy
            - github.com/tidegate/tidegate/node
            - github.com/tidegate/tidegate/rules
          deny: *upwards
        simulations:
          files: ["${base-path}/simulations/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/tidegate/tidegate/simulations
            - github.com/tidegate/tidegate/cluster
            - github.com/tidegate/tidegate/crdt
            - github.com/tidegate/tidegate/node
            - github.com/tidegate/tidegate/proxy
            - github.com/tidegate/tidegate/region
            - github.com/tidegate/tidegate/rules
          deny: *upwards
        # The simulator drives these on a virtual clock and network.
        no-io:
          files:
            - ${base-path}/crdt/**
            - ${base-path}/region/**
            - ${base-path}/node/limiter/**
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: net$, desc: the core does no I/O}
            - {pkg: net/http, desc: the core does no I/O}
            - {pkg: os, desc: the core does no I/O}
