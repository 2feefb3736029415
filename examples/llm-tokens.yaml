# A token budget for an LLM API. The cost is read from the answer as it passes, streamed or not.
identity:
  api_key: {header: Authorization} # Authorization: Bearer KEY

rules:
  - name: tokens-per-minute
    match: &completions {path: /v1/chat/completions, methods: [POST]}
    key: consumer
    on_missing: reject
    limit: 20000/minute
    cost: &tokens
      response_json: usage.total_tokens
      reserve: 1000 # held until the answer tells the real cost
    plans:
      pro: {limit: 400000/minute}

  - name: tokens-per-day
    match: *completions
    key: consumer
    on_missing: reject
    limit: 200000/day
    cost: *tokens
    plans:
      pro: {limit: 20000000/day}

  - name: streams
    match: *completions
    key: consumer
    on_missing: reject
    concurrency: 2
    plans:
      pro: {concurrency: 50}
