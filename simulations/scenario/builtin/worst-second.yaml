about: Once overload has settled, no second passes more than 1.10 of the limit.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [100/s, 1000/s, 10000/s]
  load: [3x, 27x]
  arrivals: [steady, poisson]
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 70s
warm_up: 10s
traffic: [{rate: $load, arrivals: $arrivals}]
measure: [{figure: worst_second, max: 1.10}]
