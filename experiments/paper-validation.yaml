schema: pq5g.experiment/v1
description: Tables 9, 10, 11, 16 and 17 of "PQC Validator"; a core and its classical baseline, validated, scanned and probed
topology: qore-ipsec

steps:
  - kind: validate
  # The scanners' exit codes count what they dislike, so their last words tell that they ran.
  - {kind: command, name: testssl, node: scanner, where: &core [core=under-test], prints: " Done ",
     command: [testssl, --nodns, none, --warnings, "off", --color, "0", -p, -S, -f, "{sbi:amf}"]}
  - {kind: command, name: sslscan, node: scanner, where: *core, prints: Supported Server Cipher, command: [sslscan, --no-colour, "{sbi:amf}"]}
  - {kind: probe, name: probe-amf, target: amf, where: *core}
  - {kind: probe, name: probe-smf, target: smf, where: *core}
  - {kind: probe, name: probe-nrf, target: nrf, where: *core}
  - {kind: probe, name: probe-ausf, target: ausf, where: *core}
  - {kind: probe, name: probe-udm, target: udm, where: *core}
  - {kind: probe, name: probe-udr, target: udr, where: *core}
  - {kind: probe, name: probe-pcf, target: pcf, where: *core}
  - {kind: probe, name: probe-nssf, target: nssf, where: *core}

sweep:
  - name: core
    cases:
      - {name: under-test}
      - {name: baseline, set: [core.kind=emulated, core.profile=free5gc]} # emulated, whatever is under test
