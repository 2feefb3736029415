about: A client that moves to the farthest region gains at most what it spent in one flight.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [10/s, 100/s, 10000/s, 100/minute]
  arrivals: [steady, poisson]
  moves: [10.2 windows, 10.7 windows]
rules: [{name: api, limit: $limit, algorithm: $algorithm}]
duration: 20 windows
warm_up: 5 windows
traffic:
  - {rate: 3x, arrivals: $arrivals, at: eu-1, until: $moves}
  - {rate: 3x, arrivals: $arrivals, at: ap-2, from: $moves}
measure: [{figure: extra_flights, max: 1}]
