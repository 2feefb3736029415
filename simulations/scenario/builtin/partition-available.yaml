about: While a region is cut off, each side keeps within the limit. The fleet is right again 2 s after the heal, and charges nothing to later time.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [100/s, 1000/s]
rules: [{name: api, limit: $limit, algorithm: $algorithm, partition: available}]
duration: 132s
traffic: [{rate: 9x, arrivals: poisson}]
events: [{partition: ap, from: 10s, until: 70s}]
measure:
  # A side is within the limit if it uses no more than a burst and 58 s of the rate.
  - {name: use in ap, figure: use, at: ap, from: 12s, until: 70s, min: 0.95, max: 1.018}
  - {name: use elsewhere, figure: use, at: [us, eu], from: 12s, until: 70s, min: 0.95, max: 1.018}
  - {name: first 2 s after, figure: accuracy, from: 70s, until: 72s, min: 0.9}
  - {name: next 3 s, figure: accuracy, from: 72s, until: 75s, min: 0.9, max: 1.10}
  - {name: accuracy after, figure: accuracy, from: 72s, min: 0.99, max: 1.01}
