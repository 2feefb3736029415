openapi: 3.0.3
info:
  title: tidegate admin API
  version: "1"
  description: |
    Served on each node's admin port. A change may go through any node, and is answered once it is
    committed and that node enforces it. A read shows that node's copy.

    `X-Tidegate-User`, percent-encoded, names the person behind a change in the history and the log.
    A JSON body may have 64 KiB.
  license: {name: Apache-2.0}
security: [{adminToken: []}]

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process is alive
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
  /readyz:
    get:
      operationId: ready
      summary: Whether the node should get traffic
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: &problem {$ref: "#/components/responses/Problem"}
  /v1/openapi.yaml:
    get:
      operationId: describeAPI
      summary: This file
      security: &eitherToken [{adminToken: []}, {readToken: []}]
      responses:
        "200":
          description: This file.
          content: {application/yaml: {}}
        default: *problem
  /v1/status:
    get:
      operationId: getStatus
      summary: The node, and the fleet as it sees it
      security: *eitherToken
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: *problem
  /v1/fleet:
    get:
      operationId: getFleet
      summary: What every node in reach says of itself, for the dashboard
      security: *eitherToken
      parameters:
        - {name: seconds, in: query, description: How much traffic to include., schema: {type: integer, minimum: 1, maximum: 300, default: 60}}
      responses:
        "200": {$ref: "#/components/responses/Fleet"}
        default: *problem
  /v1/recover:
    post:
      operationId: recoverQuorum
      summary: Make this node the only voter of a fleet that has lost its quorum for good
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: *problem
  /v1/cache/purge:
    post:
      operationId: purgeCache
      summary: Drop cached answers from this node
      description: Only a node that runs the reverse proxy has this call.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties: {host: {type: string}, path: {type: string, description: A prefix.}}
      responses:
        "200":
          description: How many were dropped.
          content:
            application/json:
              schema: {type: object, required: [purged], properties: {purged: {type: integer}}}
        "400":
          description: The body is not as described.
          content: {text/plain: {}}
        default: *problem

  /v1/rules:
    get:
      operationId: getRules
      summary: The rules file, as it was applied
      description: Rules that hold a secret for JWTs need the admin token.
      security: *eitherToken
      parameters:
        - {name: version, in: query, description: An earlier version., schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The file.
          headers:
            ETag: {description: Its version in quotes., required: true, schema: {type: string}}
          content: {application/yaml: {}}
        default: *problem
    put:
      operationId: putRules
      summary: Put a rules file in force in every region
      parameters:
        - &ifMatch {$ref: "#/components/parameters/IfMatch"}
        - &file {$ref: "#/components/parameters/File"}
        - {name: note, in: query, description: For the history., schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/Rules"}
      responses: &rulesChange
        "200": {$ref: "#/components/responses/RulesChange"}
        default: *problem
  /v1/rules/diff:
    post:
      operationId: diffRules
      summary: What a rules file would change
      security: *eitherToken
      parameters: [*file]
      requestBody: {$ref: "#/components/requestBodies/Rules"}
      responses: *rulesChange
  /v1/rules/summary:
    get:
      operationId: summarizeRules
      summary: The rules in force, as they apply in this node's region to a client without a plan
      security: *eitherToken
      responses:
        "200": {$ref: "#/components/responses/RulesSummary"}
        default: *problem
  /v1/rules/history:
    get:
      operationId: getHistory
      summary: The kept versions of the rules, newest first
      security: *eitherToken
      responses:
        "200": {$ref: "#/components/responses/History"}
        default: *problem
  /v1/rules/rollback:
    post:
      operationId: rollBack
      summary: Put an earlier file in force as a new version
      parameters: [*ifMatch]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [version]
              properties: {version: {type: integer}, note: {type: string}}
      responses: *rulesChange

  /v1/consumers:
    get:
      operationId: listConsumers
      summary: A page of consumers, by name
      security: *eitherToken
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100000, default: 1000}}
        - {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
        - {name: prefix, in: query, description: Of the name., schema: {type: string}}
        - {name: plan, in: query, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Consumers"}
        default: *problem
    post:
      operationId: addConsumer
      summary: Add a consumer, and get its API key
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - {type: object, required: [name], properties: {name: {type: string}}}
                - {$ref: "#/components/schemas/Terms"}
      responses: &consumer
        "200": {$ref: "#/components/responses/Consumer"}
        default: *problem
  /v1/consumers/import:
    post:
      operationId: importConsumers
      summary: Add or update consumers from a file, all at once or not at all
      parameters:
        - *file
        - {name: replace, in: query, description: Remove those that the file lacks., schema: {type: boolean}}
        - {name: dry_run, in: query, description: Change nothing., schema: {type: boolean}}
      requestBody:
        required: true
        description: CSV, JSON or JSON Lines, told apart by content, of at most 512 MiB.
        content: {text/csv: {}, application/json: {}, application/jsonl: {}}
      responses:
        "200": {$ref: "#/components/responses/Imported"}
        default: *problem
  /v1/consumers/{name}:
    parameters: &name [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getConsumer
      summary: One consumer
      security: *eitherToken
      responses: *consumer
    patch:
      operationId: setConsumer
      summary: Change a consumer's terms, and keep what it has spent
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Terms"}}}
      responses: *consumer
    delete:
      operationId: removeConsumer
      summary: Forget a consumer
      responses: *consumer
  /v1/consumers/{name}/rotate:
    parameters: *name
    post:
      operationId: rotateConsumer
      summary: Give a consumer a new API key, and reinstate it if it is revoked
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                grace: {type: string, example: 7d, description: How long the old keys go on working.}
      responses: *consumer
  /v1/consumers/{name}/revoke:
    parameters: *name
    post:
      operationId: revokeConsumer
      summary: Refuse a consumer and its keys
      responses: *consumer

  /v1/keys/get:
    post:
      operationId: getKey
      summary: What a key has used and has left
      description: A POST, since a key may be a credential and URLs get logged.
      security: *eitherToken
      requestBody: &bucket
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Bucket"}}}
      responses: &keyState
        "200": {$ref: "#/components/responses/KeyState"}
        default: *problem
  /v1/keys/set:
    post:
      operationId: setKey
      summary: Set how much a key has used, worldwide
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - {$ref: "#/components/schemas/Bucket"}
                - {type: object, required: [used], properties: {used: {type: integer, format: int64, minimum: 0}}}
      responses: *keyState
  /v1/keys/reset:
    post:
      operationId: resetKey
      summary: Give a key its whole allowance back, worldwide
      requestBody: *bucket
      responses: *keyState
  /v1/keys/top:
    get:
      operationId: topKeys
      summary: The busiest clients of the fleet
      security: *eitherToken
      parameters:
        - {name: rule, in: query, description: Only under this rule., schema: {type: string}}
        - {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 20}}
      responses:
        "200": {$ref: "#/components/responses/Top"}
        default: *problem

  /v1/usage:
    get:
      operationId: usage
      summary: What consumers have used, by period, plan, rule and region
      description: |
        Days are UTC. The present month and the 13 before it are kept. A report has at most a million lines.
        CSV has no place for `missing` and `withheld`, so where JSON would list any, CSV is refused with 503
        unless `partial` is given.
      security: *eitherToken
      parameters:
        - {name: from, in: query, description: A day or a month. By default the first of the month of `to`., schema: {type: string, example: 2027-01}}
        - {name: to, in: query, description: A day or a month that is included. By default today., schema: {type: string, example: "2027-01-31"}}
        - {name: by, in: query, schema: {type: string, enum: [day, month, total], default: month}}
        - {name: consumer, in: query, schema: {type: string}}
        - {name: region, in: query, schema: {type: string}}
        - {name: rule, in: query, schema: {type: string}}
        - {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
        - {name: partial, in: query, description: Give CSV that may lack usage., schema: {type: boolean, default: false}}
      responses:
        "200": {$ref: "#/components/responses/Usage"}
        default: *problem

  /v1/blocks:
    get:
      operationId: listBlocks
      summary: The blocks in force
      security: *eitherToken
      responses:
        "200": {$ref: "#/components/responses/Blocks"}
        default: *problem
    post:
      operationId: addBlock
      summary: Keep an address, a network or a consumer out for a time
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [target, for]
              properties:
                target: {type: string, example: 203.0.113.0/24}
                for: {type: string, example: 90m}
                reason: {type: string}
      responses: &block
        "200": {$ref: "#/components/responses/Block"}
        default: *problem
    delete:
      operationId: removeBlock
      summary: End a block early
      parameters: [{name: target, in: query, required: true, schema: {type: string}}]
      responses: *block

  /v1/backup:
    get:
      operationId: backUp
      summary: The rules, consumers and blocks as one file
      responses:
        "200":
          description: The backup.
          content: {application/octet-stream: {}}
        default: *problem
  /v1/restore:
    post:
      operationId: restore
      summary: Replace the rules, consumers and blocks with those of a backup
      requestBody:
        required: true
        description: At most 2 GiB.
        content: {application/octet-stream: {}}
      responses:
        "200": {$ref: "#/components/responses/Restored"}
        default: *problem

components:
  securitySchemes:
    adminToken: {type: http, scheme: bearer, description: "TIDEGATE_TOKEN, or admin.token in the data directory."}
    readToken: {type: http, scheme: bearer, description: "TIDEGATE_READ_TOKEN, or read.token in the data directory."}

  parameters:
    IfMatch:
      name: If-Match
      in: header
      description: The ETag of the rules that were edited. If another version is in force, the answer is 412.
      schema: {type: string, example: '"7"'}
    File: {name: file, in: query, description: What to call the body in errors and warnings., schema: {type: string}}

  requestBodies:
    Rules:
      required: true
      description: A rules file of at most 4 MiB.
      content: {application/yaml: {}, application/json: {}}

  responses:
    Text:
      description: All is well.
      content: {text/plain: {}}
    Problem:
      description: |
        400 for bad input, 401 without a valid token, 403 where the read-only token is not enough, 404,
        409 for a conflict, 412 for a stale If-Match, 413 for a body over its limit, and 503 without a
        quorum. After a 503 the change may yet take effect; after the others nothing has changed.
      content:
        application/problem+json:
          schema:
            type: object
            required: [status, title, detail]
            properties:
              status: &integer {type: integer, format: int64}
              title: &string {type: string}
              detail: *string
              errors: &faults {type: array, items: {$ref: "#/components/schemas/Fault"}}
    Status:
      description: The status.
      content:
        application/json:
          schema: &status
            type: object
            required: [node, region, leader, rules_version, members]
            properties:
              node: *string
              region: *string
              version: {type: string, description: Of the program.}
              leader: {type: string, description: "A name, or empty while there is none."}
              ready: &boolean {type: boolean}
              shadow: *boolean
              rules_version: *integer
              rules: *integer
              consumers: *integer
              blocks: *integer
              keys: {type: integer, description: Tracked by this node.}
              warnings: &strings {type: array, nullable: true, items: *string}
              members:
                type: array
                items:
                  type: object
                  required: [name, region, state]
                  properties:
                    name: *string
                    region: *string
                    state: {type: string, example: alive}
                    address: *string
                    since: {type: string, format: date-time, description: When it entered that state.}
                    voter: *boolean
                    silent: {type: boolean, description: Its counts have stopped coming.}
                    round_trip_ms: {type: number}
                    lag_ms: {type: number}
                    skew_ms: {type: number}
    RulesChange:
      description: What the file does to the rules.
      content:
        application/json:
          schema:
            type: object
            required: [version, changed]
            properties:
              version: {type: integer, description: In force after the call.}
              changed: *boolean
              diff: &diff {type: string, description: A unified diff.}
              changes: &changes {type: array, items: {$ref: "#/components/schemas/Change"}}
              warnings: *faults
    History:
      description: The versions.
      content:
        application/json:
          schema:
            type: object
            required: [revisions]
            properties:
              revisions:
                type: array
                items:
                  type: object
                  required: [version, by, at]
                  properties:
                    version: *integer
                    by: *string
                    at: &time {type: string, format: date-time}
                    note: *string
                    diff: *diff
                    changes: *changes
    Consumer:
      description: The consumer.
      content: {application/json: {schema: {$ref: "#/components/schemas/Consumer"}}}
    Consumers:
      description: The page.
      content:
        application/json:
          schema:
            type: object
            required: [consumers]
            properties:
              consumers: {type: array, items: {$ref: "#/components/schemas/Consumer"}}
              next: {type: string, description: Absent on the last page.}
    Imported:
      description: What the import did, or would do.
      content:
        application/json:
          schema:
            type: object
            required: [added, updated, removed, keys]
            properties: {added: *integer, updated: *integer, removed: *integer, keys: *integer, dry_run: *boolean, warnings: *strings}
    KeyState:
      description: The key under that rule, in this node's region.
      content:
        application/json:
          schema:
            type: object
            required: [rule, key, limit, used, remaining]
            properties:
              rule: *string
              key: *string
              plan: *string
              limit: *string
              used: *integer
              remaining: *integer
              banned: *boolean
              reset_after_ms: *integer
              retry_after_ms: *integer
    Top:
      description: Estimates, with keys that may be credentials masked.
      content:
        application/json:
          schema:
            type: object
            required: [clients]
            properties:
              clients: &clients
                type: array
                nullable: true
                items:
                  type: object
                  properties:
                    rule: *string
                    key: *string
                    requests: *integer
                    refused: *integer
                    used_percent: {type: integer, description: "Of its allowance, after its last sampled request."}
                    seen_ms: {type: integer, description: "When that was, in Unix milliseconds."}
              missing: &missing {type: array, nullable: true, items: *string, description: Nodes that did not answer.}
    Fleet:
      description: The fleet.
      content:
        application/json:
          schema:
            type: object
            required: [status, time, reports, busiest, fullest]
            properties:
              status: *status
              time: {type: integer, description: Unix seconds by this node's clock.}
              writable: {type: boolean, description: The caller's token may change things.}
              demo: {type: boolean, description: The node is a part of `tidegate demo`.}
              busiest: *clients
              fullest: *clients
              missing: *missing
              reports:
                type: array
                items:
                  type: object
                  properties:
                    node: *string
                    region: *string
                    ready: *boolean
                    shadow: *boolean
                    rules_version: *integer
                    keys: *integer
                    warnings: *strings
                    links:
                      type: array
                      nullable: true
                      description: To each region that has other members. The times are the worst among those heard.
                      items:
                        type: object
                        properties:
                          region: *string
                          heard: {type: integer, description: Nodes whose counts arrive.}
                          round_trip_ms: {type: number}
                          lag_ms: {type: number}
                    seconds:
                      type: array
                      nullable: true
                      description: Those with traffic, oldest first.
                      items:
                        type: object
                        properties:
                          end: {type: integer, description: Unix seconds by that node's clock.}
                          rules:
                            type: array
                            items:
                              type: object
                              properties: {rule: *string, admitted: *integer, refused: *integer, shadowed: *integer}
    RulesSummary:
      description: The rules, in the order of the file.
      content:
        application/json:
          schema:
            type: object
            required: [version, rules]
            properties:
              version: *integer
              rules:
                type: array
                items:
                  type: object
                  properties:
                    name: *string
                    key: *string
                    limit: *string
                    terms: {type: string, description: "The limit, the algorithm and whatever else is not the default."}
                    per_second: {type: number, description: "The limit as a rate of requests, if it is worldwide and has no override."}
                    plans: *strings
    Block:
      description: The block.
      content: {application/json: {schema: {$ref: "#/components/schemas/Block"}}}
    Usage:
      description: The lines, sorted by period, consumer, region, rule and plan.
      content:
        text/csv: {schema: {type: string}}
        application/json:
          schema:
            type: object
            required: [usage, missing, withheld]
            properties:
              usage:
                type: array
                items:
                  type: object
                  required: [from, to, consumer, plan, rule, region, requests, refused, cost]
                  properties:
                    from: {type: string, format: date}
                    to: {type: string, format: date}
                    consumer: {type: string}
                    plan: {type: string}
                    rule: {type: string}
                    region: {type: string}
                    requests: {type: integer, format: int64, description: That were let through.}
                    refused: {type: integer, format: int64, description: By this rule.}
                    cost: {type: integer, format: int64, description: "In the rule's units, less refunds."}
              missing: {type: array, items: {type: string}, description: Nodes that did not answer.}
              withheld: {type: array, items: {type: string}, description: Regions with usage that only their own nodes report.}
    Blocks:
      description: The blocks.
      content:
        application/json:
          schema:
            type: object
            required: [blocks]
            properties:
              blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
    Restored:
      description: What the store now holds.
      content:
        application/json:
          schema:
            type: object
            required: [rules_version, consumers, blocks]
            properties: {rules_version: *integer, consumers: *integer, blocks: *integer}

  schemas:
    Fault:
      type: object
      required: [file, line, message]
      properties: {file: *string, line: *integer, message: *string}
    Change:
      type: object
      properties:
        rule: *string
        section: {type: string, description: In place of a rule.}
        kind: {type: string, enum: [added, removed, renamed, changed]}
        details: *strings
        resets: {type: boolean, description: The rule's counts start afresh.}
    Terms:
      type: object
      description: What is absent stays, and an empty string takes a term away.
      properties:
        plan: *string
        anchor: {type: string, example: "2027-01-15", description: The date on which its months begin.}
        limits: &limits {type: object, additionalProperties: *string, example: {api: 5000/minute}}
    Consumer:
      type: object
      required: [name, key_count]
      properties:
        name: *string
        plan: *string
        anchor: {type: string, format: date}
        limits: *limits
        key_count: {type: integer, description: Of the keys that work now.}
        revoked: *boolean
        key: {type: string, description: "A new API key, shown only this once."}
        warnings: *strings
    Bucket:
      type: object
      required: [rule]
      properties:
        rule: *string
        key: {type: string, description: "An address, a consumer's name or a value; commas separate the parts of a compound key."}
        plan: {type: string, description: Where the store does not know the key's plan.}
    Block:
      type: object
      required: [until]
      properties: {network: *string, consumer: *string, until: *time, reason: *string, by: *string, warnings: *strings}
