about: Repeated bursts, however they are timed, never pass more than burst + rate x time + one race.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [10/s, 1000/s, 100/minute]
  every: [0.37 windows, 1 window, 2.5 windows, 12 windows]
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 60 windows
traffic: [{rate: 10000/s, arrivals: poisson, for: 200ms, every: $every}]
measure:
  - {figure: races, max: 1}
  - {figure: accuracy}
