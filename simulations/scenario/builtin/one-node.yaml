about: A key that only one node sees is decided exactly as by one central limiter.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [10/s, 1000/s, 100/minute]
  load: [0.9x, 3x]
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 20 windows
traffic: [{rate: $load, arrivals: poisson, keys: 5, sticky: true}]
measure: [{figure: differing, max: 0}]
