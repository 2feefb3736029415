about: Under overload, no region has much less of its requests admitted than the fleet has.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [10/s, 100/s, 1000/s, 100/minute]
  load: [3x, 27x]
  arrivals: [steady, poisson]
  spread:
    even: [us, eu, ap]
    skewed: {us: 80, eu: 15, ap: 5}
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 70 windows
warm_up: 10 windows
traffic: [{rate: $load, arrivals: $arrivals, at: $spread}]
measure: [{figure: fairness, min: 0.9}]
