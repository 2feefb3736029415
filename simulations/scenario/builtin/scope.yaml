about: A count that is scoped to a region or a node is right there, and is in no packet that leaves it, not even for repair.
seeds: 5
sweep:
  algorithm: [token-bucket, leaky-bucket, fixed-window, sliding-window, sliding-log]
  scope: [region, node]
network: {loss: 5%}
rules: [{name: api, limit: 100/s, algorithm: $algorithm, scope: $scope}]
duration: 100s
traffic: [{rate: 27x, arrivals: poisson}]
events:
  - {partition: eu, from: 72s, until: 82s}
  - {crash: [us-1, ap], from: 85s, until: 88s}
  - {restart: eu-2, from: 90s, until: 92s}
measure:
  - {figure: accuracy, from: 10s, until: 70s, min: 0.99, max: 1.01}
  - {figure: leaks, max: 0}
