about: Clocks that are seconds apart mint nothing and lock nobody out.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  clocks:
    behind: {eu-1: -2500ms}
    ahead: {ap: 4300ms}
    scattered: {us-1: 1700ms, us-2: -300ms, eu: -3100ms, ap-1: 40ms, ap-3: 9s}
clocks: $clocks
rules: [{name: api, limit: 100/s, algorithm: $algorithm}]
duration: 70s
warm_up: 10s
traffic:
  - {name: heavy, rate: 9x, arrivals: poisson}
  - {name: light, rate: 0.5x}
measure:
  - {figure: accuracy, traffic: heavy, min: 0.99, max: 1.01}
  - {name: refused under the limit, figure: refused, traffic: light, max: 0}
  - {figure: fairness, traffic: heavy}
