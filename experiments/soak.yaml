schema: pq5g.experiment/v1
description: Ten minutes of UEs coming and going while others pass traffic, with a rekey every 3 s; no process may grow

set: [ues.count=40, captures=false]

steps:
  - kind: call
    name: churn
    procedures: [register, session, traffic, churn, traffic, deregister]
    hold_seconds: 600
    rate: 10
    rekey_seconds: 3
    no_growth: true
