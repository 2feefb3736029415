# Rules for the two descriptors that envoy.yaml sends.
rules:
  - name: per-address
    match: {attrs: {domain: edge, descriptor: remote_address}}
    key: ip
    limit: 10/s
  - name: per-key
    match: {attrs: {domain: edge, descriptor: api_key}}
    key: attr:api_key
    limit: 1000/hour
