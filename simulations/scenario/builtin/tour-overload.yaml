about: One client sends nine times its limit of 100/s, spread over nine nodes in three regions.
compare: true
rules: [{name: api, limit: 100/s}]
duration: 40s
warm_up: 5s
traffic: [{rate: 9x, arrivals: poisson}]
measure:
  - {figure: accuracy, min: 0.99, max: 1.01}
  - {figure: worst_second, max: 1.10}
  - {figure: fairness, min: 0.9}
  - {figure: wait_ms, max: 0}
