about: Accuracy holds from one data centre to a satellite link, with and without jitter.
seeds: 20
sweep:
  latency: [1ms, 20ms, 75ms, 150ms, 300ms]
  jitter: [0ms, 20ms, 100ms]
  load: [3x, 27x]
latency: {other: $latency}
network: {jitter: $jitter}
rules: [{name: api, limit: 100/s}]
duration: 80s
warm_up: 20s
traffic: [{rate: $load, arrivals: poisson}]
measure:
  - {figure: accuracy, min: 0.99, max: 1.01}
  - {figure: races, from: 0s, max: 1}
  - {figure: worst_second}
