about: Sustained overload, over 60 windows after a warm-up, admits what one central limiter admits.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [10/s, 100/s, 1000/s, 10000/s, 100/minute, 1000/minute]
  load: [3x, 27x]
  arrivals: [steady, poisson]
  loss: [0%, 5%]
network: {loss: $loss}
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 70 windows
warm_up: 10 windows
traffic: [{rate: $load, arrivals: $arrivals}]
measure:
  - {figure: accuracy, min: 0.99, max: 1.01}
  - {figure: races, from: 0s, max: 1}
  - {figure: waited, max: 0}
