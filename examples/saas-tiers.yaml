# A SaaS API with three plans: a rate for each customer, a monthly quota, and a ceiling for the service.
# Customers send X-API-Key. Add one with: tidegate consumers add acme --plan pro
rules:
  - name: rate
    match: {path: /api/*}
    except: {path: /api/status}
    key: consumer # a request without a key is counted by its address
    limit: 60/minute
    burst: 10
    plans:
      pro: {limit: 1200/minute} # the burst scales with the limit, to 200
      enterprise: {limit: 6000/minute, burst: 2000}

  # A month begins on the customer's billing date (consumers set --anchor), or else on the 1st.
  - name: monthly
    match: {path: /api/*}
    except: {path: /api/status}
    key: consumer
    on_missing: skip
    limit: 10000/month
    timezone: America/New_York
    count: {status: [2xx, 3xx, 4xx]} # the service's own errors are free
    plans:
      pro: {limit: 1000000/month}
      enterprise: {limit: unlimited}

  - name: exports
    match: {path: /api/exports, methods: [POST]}
    key: consumer
    on_missing: reject
    concurrency: 1
    plans:
      pro: {concurrency: 5}
      enterprise: {concurrency: 20}

  - name: ceiling
    key: none
    limit: 5000/s
