about: Wall clocks that step either way mint nothing and lock nobody out.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  fault:
    steps-back: {clock: eu-1, by: -1h, from: 30s}
    steps-ahead: {clock: eu-1, by: 1h, from: 30s}
    to-and-fro: {clock: ap, by: 2300ms, from: 15s, for: 5s, every: 10s}
rules: [{name: api, limit: 100/s, algorithm: $algorithm}]
duration: 70s
warm_up: 10s
traffic:
  - {name: heavy, rate: 9x, arrivals: poisson}
  - {name: light, rate: 0.5x}
events: [$fault]
measure:
  - {figure: accuracy, traffic: heavy, min: 0.99, max: 1.01}
  - {name: refused under the limit, figure: refused, traffic: light, max: 0}
  - {figure: fairness, traffic: heavy}
