about: A cold strict key within each node's share never waits, and a larger burst is exact and waits one round trip at most.
seeds: 20
sweep:
  algorithm: [token-bucket, fixed-window, sliding-window, sliding-log]
rules: [{name: api, limit: 900/minute, algorithm: $algorithm, consistency: strict}]
duration: 10s
traffic:
  # 100 for each of the nine nodes: exactly its share.
  - {name: shares, rate: 10000/s, for: 10ms, at: us-1}
  - {name: shares, rate: 10000/s, for: 10ms, at: us-2}
  - {name: shares, rate: 10000/s, for: 10ms, at: us-3}
  - {name: shares, rate: 10000/s, for: 10ms, at: eu-1}
  - {name: shares, rate: 10000/s, for: 10ms, at: eu-2}
  - {name: shares, rate: 10000/s, for: 10ms, at: eu-3}
  - {name: shares, rate: 10000/s, for: 10ms, at: ap-1}
  - {name: shares, rate: 10000/s, for: 10ms, at: ap-2}
  - {name: shares, rate: 10000/s, for: 10ms, at: ap-3}
  - {name: flood, rate: 90000/s, arrivals: poisson, for: 100ms}
  - {name: lopsided, rate: 8000/s, for: 100ms, at: ap-1}
measure:
  - {name: waited within share, figure: waited, traffic: shares, max: 0}
  - {name: refused within share, figure: refused, traffic: shares, max: 0}
  - {name: accuracy of flood, figure: accuracy, traffic: flood, min: 0.95}
  - {name: accuracy at one node, figure: accuracy, traffic: lopsided, min: 0.95}
  - {figure: over, max: 0}
  - {figure: round_trips, max: 1}
