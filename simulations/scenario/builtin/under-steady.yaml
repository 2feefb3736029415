about: Steady load up to 90% of the limit is never refused.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [10/s, 100/s, 1000/s, 10000/s, 100/minute, 1000/minute]
  load: [0.5x, 0.9x]
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 70 windows
traffic: [{rate: $load, arrivals: steady}]
measure: [{figure: refused, max: 0}]
