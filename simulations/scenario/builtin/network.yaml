about: Loss, duplication and reordering leave accuracy as it is.
seeds: 20
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  network:
    lossy: {loss: 20%}
    duplicating: {duplicate: 30%}
    reordering: {reorder: 30%}
    all: {loss: 10%, duplicate: 10%, reorder: 10%, jitter: 30ms}
network: $network
rules: [{name: api, limit: 100/s, algorithm: $algorithm}]
duration: 70s
warm_up: 10s
traffic: [{rate: 9x, arrivals: poisson}]
measure:
  - {figure: accuracy, min: 0.99, max: 1.01}
  - {figure: worst_second}
