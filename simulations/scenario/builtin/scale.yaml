about: 100 nodes in 10 regions with a million keys, some in overload, stay within 2%, and gossip crosses each ocean once.
seeds: 1
regions: {us-east: 10, us-west: 10, ca: 10, sa: 10, eu-west: 10, eu-north: 10, af: 10, ap-south: 10, ap-east: 10, au: 10}
latency:
  other: 110ms
  us: {us: 35ms, ca: 20ms, eu: 40ms, sa: 60ms, ap: 75ms}
  eu: {eu: 15ms, ca: 45ms, af: 70ms}
  ap: {ap: 45ms, au: 60ms}
rules: [{name: api, limit: 100/s}]
duration: 70s
warm_up: 10s
traffic:
  - {name: quiet, rate: 14300/s, keys: 1000000, sticky: true}
  - {name: hot, rate: 3x, arrivals: poisson, keys: 3}
measure:
  - {name: accuracy of hot keys, figure: accuracy, traffic: hot, min: 0.98, max: 1.02}
  - {name: accuracy of the rest, figure: accuracy, traffic: quiet, min: 0.98, max: 1.02}
  - {figure: crossings, max: 1.01}
  - {figure: gossip_bytes}
  - {figure: ocean_bytes}
  - {figure: gossip_packets}
