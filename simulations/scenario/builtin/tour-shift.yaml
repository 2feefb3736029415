about: The same client, at three times its limit, is in every region, then mostly in one, then at one node.
compare: true
rules: [{name: api, limit: 100/s}]
duration: 60s
warm_up: 5s
traffic:
  - {rate: 3x, arrivals: poisson, until: 20s}
  - {rate: 3x, arrivals: poisson, from: 20s, until: 40s, at: {us: 80, eu: 15, ap: 5}}
  - {rate: 3x, arrivals: poisson, from: 40s, at: eu-1}
measure:
  - {figure: accuracy, min: 0.99, max: 1.01}
  - {figure: wait_ms, max: 0}
