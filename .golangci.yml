version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gochecknoinits
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: ^log\.(Fatal|Panic)
          msg: return an error
        - pattern: ^fmt\.Print
          msg: write to the command's output
    nolintlint:
      require-explanation: true
      require-specific: true
    # The layers of docs/architecture.md. The validator, the emulators and the probes are independent witnesses.
    depguard:
      rules:
        emulators:
          files: ["${config-path}/emulators/**"]
          deny: [{pkg: pq5g/harness}, {pkg: pq5g/validator}, {pkg: pq5g/bpf}, {pkg: pq5g/strongswan}]
        validator:
          files: ["${config-path}/validator/**"]
          deny: [{pkg: pq5g/harness}, {pkg: pq5g/emulators}, {pkg: pq5g/bpf}, {pkg: pq5g/strongswan}]
        bpf:
          files: ["${config-path}/bpf/**"]
          deny: [{pkg: pq5g/harness}, {pkg: pq5g/emulators}, {pkg: pq5g/validator}, {pkg: pq5g/strongswan}]
        strongswan:
          files: ["${config-path}/strongswan/**"]
          deny: [{pkg: pq5g/harness}, {pkg: pq5g/emulators}, {pkg: pq5g/validator}, {pkg: pq5g/bpf}]
        compose:
          files: ["${config-path}/compose/**"]
          deny: [{pkg: pq5g/harness}, {pkg: pq5g/emulators}, {pkg: pq5g/validator}, {pkg: pq5g/bpf}]
        packaging:
          files: ["${config-path}/packaging/**"]
          deny: [{pkg: pq5g/harness}, {pkg: pq5g/emulators}, {pkg: pq5g/validator}, {pkg: pq5g/bpf}, {pkg: pq5g/strongswan}]
        internal:
          files: ["${config-path}/internal/**"]
          deny: [{pkg: pq5g/harness}, {pkg: pq5g/emulators}, {pkg: pq5g/validator}, {pkg: pq5g/bpf}, {pkg: pq5g/strongswan}]
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
