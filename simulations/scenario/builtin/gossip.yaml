about: A node's gossip grows with the keys that are active, and not with their requests.
seeds: 3
sweep:
  limit: [100000/minute, 10/s]
rules: [{name: api, limit: $limit}]
duration: 45s
traffic:
  - {rate: 6000/s, arrivals: poisson, keys: 200, sticky: true, until: 15s}
  - {rate: 60000/s, arrivals: poisson, keys: 200, sticky: true, from: 15s, until: 30s}
  - {rate: 60000/s, arrivals: poisson, keys: 2000, sticky: true, from: 30s}
measure:
  - {name: bytes, figure: gossip_bytes, from: 5s, until: 15s}
  - {name: 10x requests, figure: gossip_bytes, from: 20s, until: 30s, per: bytes, max: 1.5}
  - {name: 10x keys, figure: gossip_bytes, from: 35s, per: bytes}
  - {figure: crossings, max: 1.01}
