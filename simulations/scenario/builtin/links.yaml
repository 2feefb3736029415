about: One-way and flapping partitions pass no more than two sides' limits, starve nobody, and leave no trace.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  fault:
    one-way: {mute: ap, from: 10s, until: 40s}
    one-way-in: {mute: [us, eu], from: 10s, until: 40s}
    flapping: {partition: ap, from: 10s, for: 500ms, every: 1s, until: 40s}
    flapping-slowly: {partition: ap, from: 10s, for: 4s, every: 8s, until: 40s}
    one-node: {partition: eu-1, from: 10s, until: 40s}
rules: [{name: api, limit: 100/s, algorithm: $algorithm}]
duration: 102s
traffic: [{rate: 9x, arrivals: poisson}]
events: [$fault]
measure:
  # Two sides may each use a burst and 30 s of the rate.
  - {name: use meanwhile, figure: use, from: 10s, until: 40s, min: 0.95, max: 2.067}
  - {name: accuracy after, figure: accuracy, from: 42s, min: 0.99, max: 1.01}
