about: Poisson load up to 90% of the limit is admitted as by one central limiter.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [10/s, 100/s, 1000/s, 10000/s, 100/minute, 1000/minute]
  load: [0.5x, 0.9x]
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 70 windows
traffic: [{rate: $load, arrivals: poisson}]
measure: [{figure: accuracy, min: 0.995}]
