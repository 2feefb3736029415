about: Under steady load from one region or all, a strict rule is never over, 95% usable and 95% local, and waits one round trip at most.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [10/s, 100/s, 1000/s, 100/minute]
  load: [0.9x, 3x, 27x]
  from:
    all: [us, eu, ap]
    one: ap
rules: [{name: api, limit: $limit, algorithm: $algorithm, consistency: strict}]
duration: 70 windows
warm_up: 10 windows
traffic: [{rate: $load, at: $from}]
measure:
  - {figure: over, from: 0s, max: 0}
  - {figure: accuracy, min: 0.95}
  - {figure: local, min: 0.95}
  - {figure: round_trips, from: 0s, max: 1}
