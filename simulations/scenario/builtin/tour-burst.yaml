about: An idle key with a burst of 100 is hit at every node at once. The default lets one race through and repays it; strict lets none.
compare: true
sweep:
  consistency: [eventual, strict]
rules: [{name: api, limit: 100/s, consistency: $consistency}]
duration: 10s
traffic: [{rate: 9000/s, arrivals: poisson}]
measure:
  - {figure: bursts, max: 4.5}
  - {figure: accuracy, max: 1.01}
  - {figure: local}
