about: Accuracy holds while nodes crash and come back, empty or from their disks, and when a region is lost.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  fault:
    empty: {crash: eu-1, from: 15s, for: 2s, every: 10s}
    from-disk: {restart: eu-1, from: 15s, for: 2s, every: 10s}
    region-lost: {crash: us, from: 30s}
    region-back: {crash: us, from: 20s, until: 50s}
rules: [{name: api, limit: 100/s, algorithm: $algorithm}]
duration: 70s
warm_up: 10s
traffic: [{rate: 9x, arrivals: poisson}]
events: [$fault]
measure:
  - {figure: accuracy, min: 0.99, max: 1.01}
  - {figure: races, max: 1}
