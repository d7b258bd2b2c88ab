schema: pq5g.topology/v1
description: free5GC's published images over HTTPS, with pq5g's UPF and an ML-KEM IPsec gateway in front of the AMF
runtime: netns # calls need the kernel's SCTP: modprobe sctp, or the guest runtime

core:
  kind: images
  profile: free5gc
  version: v4.2.3

network:
  mcc: "208"
  mnc: "93"
  tac: "000001"
  sst: 1
  sd: "010203"
  dnn: internet

ues:
  count: 10
  suci: profile-a
  concurrency: 1 # its functions give each other 10 s, which is short under software emulation

gateway:
  enabled: true
