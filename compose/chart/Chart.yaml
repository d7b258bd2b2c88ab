apiVersion: v2
name: pq5g
description: Validate a 5G core's post-quantum TLS from inside its cluster
type: application
version: 0.1.0
