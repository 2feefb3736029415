rules:
  - name: api
    key: consumer
    limit: 10/minute
    plans:
      pro: {limit: 1000/minute}
