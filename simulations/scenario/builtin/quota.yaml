about: A daily quota is neither forgotten nor charged twice through a partition, crashes and a restart of the whole fleet.
seeds: 20
network: {loss: 5%, duplicate: 5%}
rules: [{name: daily, limit: 1000/day}]
duration: 130s
traffic:
  - {rate: 200/s, arrivals: poisson, keys: 20, until: 60s}
  - {rate: 600/s, arrivals: poisson, keys: 20, from: 90s, until: 125s}
events:
  - {partition: ap, from: 10s, until: 30s}
  - {restart: eu-1, from: 40s, until: 45s}
  - {crash: us, from: 63s, until: 66s}
  - {restart: [us, eu, ap], from: 75s, until: 80s}
measure:
  - {figure: accuracy, min: 0.99, max: 1.01}
  - {figure: disagreement, until: 89s, max: 0}
