# Slows password guessing. Only failed logins count, so nobody is locked out for logging in often.
rules:
  # One address trying many accounts.
  - name: login-by-address
    match: &login {path: /login, methods: [POST]}
    limit: 20/15m
    algorithm: sliding-log
    count: &failures {status: [401, 403]}
    ban_for: 1h

  # Many addresses trying one account. Strict, so that guessing in several regions at once gains nothing.
  - name: login-by-account
    match: *login
    key: json:email # for an HTML form, form:email
    ignore_case: true
    on_missing: reject # padding or compressing the body must not hide the account
    limit: 5/15m
    algorithm: sliding-log
    consistency: strict
    count: *failures
    response:
      body: '{"error": "Too many failed logins. Try again later."}'

  - name: password-reset
    match: {path: /password-reset, methods: [POST]}
    key: json:email
    ignore_case: true
    on_missing: reject
    limit: 3/hour
