about: One region is cut off from 10 s to 30 s. With available each side may use the whole limit; with split they share it.
sweep:
  partition: [available, split]
rules: [{name: api, limit: 100/s, partition: $partition}]
duration: 60s
traffic: [{rate: 9x, arrivals: poisson}]
events: [{partition: ap, from: 10s, until: 30s}]
measure:
  - {name: use while cut, figure: use, from: 12s, until: 30s}
  - {name: accuracy after, figure: accuracy, from: 32s, min: 0.99, max: 1.01}
