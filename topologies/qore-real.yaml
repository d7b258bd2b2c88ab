schema: pq5g.topology/v1
description: QORE's published images, with pq5g's UPF and an ML-KEM IPsec gateway in front of the AMF. Untried
runtime: netns # calls need the kernel's SCTP: modprobe sctp, or the guest runtime

core:
  kind: images
  profile: qore
  version: v2.0

network:
  mcc: "001"
  mnc: "01"
  tac: "000001"
  sst: 1
  sd: "010203"
  dnn: coran

ues:
  count: 10
  suci: profile-a
  concurrency: 1 # its functions give each other 10 s, which is short under software emulation

gateway:
  enabled: true
