about: While a region is cut off, the sides together keep within 1.05 of the limit after 2 s. The fleet is right again 2 s after the heal, and charges nothing to later time.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  limit: [100/s, 1000/s]
rules: [{name: api, limit: $limit, algorithm: $algorithm, partition: split}]
duration: 132s
traffic: [{rate: 9x, arrivals: poisson}]
events: [{partition: ap, from: 10s, until: 70s}]
measure:
  - {name: use while cut, figure: use, from: 12s, until: 70s, max: 1.05}
  - {name: use from 2 s to 12 s, figure: use, from: 12s, until: 22s, max: 1.05}
  - {name: first 2 s after, figure: accuracy, from: 70s, until: 72s, min: 0.9}
  - {name: next 3 s, figure: accuracy, from: 72s, until: 75s, min: 0.9, max: 1.10}
  - {name: accuracy after, figure: accuracy, from: 72s, min: 0.99, max: 1.01}
