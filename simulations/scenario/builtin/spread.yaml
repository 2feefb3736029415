about: Spend near a limit is known everywhere within the one-way delay and 20 ms, at the 99th percentile.
seeds: 20
sweep:
  algorithm: [token-bucket, fixed-window, sliding-window, sliding-log]
  limit: [100/minute, 10000/hour]
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 12s
traffic: [{rate: 2000/s, arrivals: poisson, keys: 10000}]
measure: [{figure: spread_ms, from: 1s, until: 10s, max: 20}]
