about: A strict rule is never over, through loss, partitions, crashes and changes of the roster.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [100/s, 100/minute]
network: {jitter: 50ms, loss: 10%, duplicate: 5%, reorder: 5%}
rules: [{name: api, limit: $limit, algorithm: $algorithm, consistency: strict}]
duration: 180s
traffic:
  - {rate: 3x, arrivals: poisson, keys: 3}
  - {rate: 3000/s, arrivals: poisson, keys: 3, at: eu, for: 100ms, every: 7s}
events:
  - {partition: ap, from: 10s, until: 30s}
  - {mute: eu-1, from: 35s, until: 45s}
  - {crash: us-1, from: 50s, for: 100ms, every: 3s, until: 60s}
  - {restart: eu, from: 65s, until: 70s}
  - {partition: us-2, from: 80s, until: 110s}
  - {remove: us-2, from: 90s, until: 120s}
  - {partition: [eu, ap-1], from: 130s, for: 700ms, every: 1500ms, until: 150s}
  - {crash: [us, eu, ap], from: 160s, for: 1s}
measure:
  - {figure: over, max: 0}
  - {figure: accuracy}
