about: An idle key with a burst of 100, hit with 10,000/s at every node at once, passes at most 4.5 bursts and repays them.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  arrivals: [steady, poisson]
rules: [{name: api, limit: 100/s, algorithm: $algorithm}]
duration: 20s
traffic:
  - {rate: 90000/s, arrivals: $arrivals, until: 2s}
  - {rate: 27x, arrivals: $arrivals, from: 2s}
measure:
  - {figure: bursts, max: 4.5}
  - {name: accuracy once repaid, figure: accuracy, max: 1.01}
