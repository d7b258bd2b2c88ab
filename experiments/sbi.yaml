schema: pq5g.experiment/v1
description: Validation and handshakes without a call, which a real core can take on a kernel without SCTP

steps:
  - kind: validate
  - kind: bench
    target: udm
    mode: sequential
    count: 100
