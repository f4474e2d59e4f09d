openapi: 3.0.3
info:
  title: walfeed REST API
  version: "1"
  description: >-
    Kafka Connect's REST API, as a walfeed worker serves it. Any worker of a group answers any request.
    Secrets in configurations read `********` unless the caller is authenticated.
servers:
  - url: http://localhost:8083
security:
  - {}
  - basic: []
paths:
  /:
    get:
      summary: Describe the worker
      responses:
        "200":
          description: "`version` is the Kafka Connect release whose API this follows; `commit` holds walfeed's version."
          content:
            application/json:
              schema:
                type: object
                required: [version, commit, kafka_cluster_id]
                properties: {version: {type: string}, commit: {type: string}, kafka_cluster_id: {type: string}}
        default: {$ref: "#/components/responses/Error"}
  /health:
    get:
      summary: Say whether the worker is in its group
      security: []
      responses:
        "200": {$ref: "#/components/responses/Health"}
        "500": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Health"}
  /openapi.yaml:
    get:
      summary: Get this description
      responses:
        "200": {description: The description., content: {application/yaml: {schema: {type: string}}}}
  /connectors:
    get:
      summary: List the connectors
      parameters:
        - {name: expand, in: query, schema: {type: array, items: {type: string, enum: [status, info]}}}
      responses:
        "200":
          description: Their names or, with `expand`, an object by name.
          content:
            application/json:
              schema:
                oneOf:
                  - {type: array, items: {type: string}}
                  - type: object
                    additionalProperties:
                      type: object
                      properties: {status: {$ref: "#/components/schemas/Status"}, info: {$ref: "#/components/schemas/Info"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Create a connector
      description: The configuration is checked against the live database. A name that is taken gives 409.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, config]
              properties:
                name: {type: string}
                config: {$ref: "#/components/schemas/Config"}
                initial_state: {type: string, enum: [RUNNING, PAUSED, STOPPED]}
      responses:
        "201": {$ref: "#/components/responses/Info"}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: Describe a connector
      responses:
        "200": {$ref: "#/components/responses/Info"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete a connector
      description: Its offset, slot and publication stay.
      responses:
        "204": {description: Deleted.}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/config:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: Get a connector's configuration
      responses:
        "200": {description: As it was submitted., content: {application/json: {schema: {$ref: "#/components/schemas/Config"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Create a connector or replace its configuration
      requestBody: {$ref: "#/components/requestBodies/Config"}
      responses:
        "200": {$ref: "#/components/responses/Info"}
        "201": {$ref: "#/components/responses/Info"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Change some keys
      requestBody:
        description: A null removes its key.
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: {type: string, nullable: true}}}}
      responses:
        "200": {$ref: "#/components/responses/Info"}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/status:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: Get the state of a connector and its task
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/activity:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: Get the task's phase and totals
      description: Kafka Connect has no such endpoint. A connector without a running task gives 409.
      responses:
        "200":
          description: Totals count from the task's start.
          content:
            application/json:
              schema:
                type: object
                required: [phase]
                properties:
                  phase: {type: string, enum: [starting, snapshot, streaming, retrying, stopped]}
                  error: {type: string, description: Why the task is retrying.}
                  retries: {type: integer}
                  events: {type: integer}
                  bytes: {type: integer}
                  commits: {type: integer}
                  last_commit: {type: string, format: date-time}
                  lsn: {type: integer}
                  waiting: {type: array, items: {type: string}, description: "The work that stands still for other sessions, with their pids."}
                  dead_letters: {type: integer, description: Records that errors.tolerance=all has skipped.}
                  lag_ns: {type: integer, description: Absent while it cannot be measured.}
                  lag_bytes: {type: integer, description: Absent while it cannot be measured.}
                  retained_wal_bytes: {type: integer, description: Absent while it cannot be measured.}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/snapshots:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: List the task's snapshots and backfills
      responses:
        "200": {description: Their progress., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Start a backfill
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tables]
              properties:
                tables: {type: array, items: {type: string}, description: Regular expressions for schema.table.}
                filter: {type: string, description: An SQL condition on the rows.}
                key_column: {type: string, description: The column to split by.}
      responses:
        "202": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/snapshots/{id}:
    parameters: [$ref: "#/components/parameters/name", $ref: "#/components/parameters/id"]
    get:
      summary: Get a snapshot's progress
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Cancel a backfill
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/snapshots/{id}/pause:
    parameters: [$ref: "#/components/parameters/name", $ref: "#/components/parameters/id"]
    put:
      summary: Pause a backfill
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/snapshots/{id}/resume:
    parameters: [$ref: "#/components/parameters/name", $ref: "#/components/parameters/id"]
    put:
      summary: Resume a backfill
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/restart:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      summary: Restart the task if it has failed, or in any case with `includeTasks` alone
      parameters:
        - {name: includeTasks, in: query, schema: {type: boolean}}
        - {name: onlyFailed, in: query, schema: {type: boolean}}
      responses:
        "202": {$ref: "#/components/responses/Status"}
        "204": {description: Neither flag was set.}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/pause:
    parameters: [$ref: "#/components/parameters/name"]
    put:
      summary: Pause a connector
      responses:
        "202": {description: Accepted.}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/resume:
    parameters: [$ref: "#/components/parameters/name"]
    put:
      summary: Resume a paused or stopped connector
      responses:
        "202": {description: Accepted.}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/stop:
    parameters: [$ref: "#/components/parameters/name"]
    put:
      summary: Stop a connector, so that its offset can be changed
      responses:
        "204": {description: Accepted.}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/tasks:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: List a connector's tasks
      responses:
        "200":
          description: One task, or none for a stopped connector.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties: {id: {$ref: "#/components/schemas/TaskID"}, config: {$ref: "#/components/schemas/Config"}}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/tasks-config:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: Get the tasks' configurations by task name
      deprecated: true
      responses:
        "200":
          description: By `<name>-0`.
          content: {application/json: {schema: {type: object, additionalProperties: {$ref: "#/components/schemas/Config"}}}}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/tasks/{task}/status:
    parameters: [$ref: "#/components/parameters/name", $ref: "#/components/parameters/task"]
    get:
      summary: Get a task's state
      responses:
        "200": {description: The state., content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/tasks/{task}/restart:
    parameters: [$ref: "#/components/parameters/name", $ref: "#/components/parameters/task"]
    post:
      summary: Restart a task
      responses:
        "204": {description: Accepted.}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/topics:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: List the topics that a connector has written to
      responses:
        "200":
          description: By the connector's name.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: {type: object, properties: {topics: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/topics/reset:
    parameters: [$ref: "#/components/parameters/name"]
    put:
      summary: Empty that list
      responses:
        "202": {description: Accepted.}
        default: {$ref: "#/components/responses/Error"}
  /connectors/{name}/offsets:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      summary: Get a connector's offset
      responses:
        "200": {description: What is stored., content: {application/json: {schema: {$ref: "#/components/schemas/Offsets"}}}}
        default: {$ref: "#/components/responses/Error"}
    patch:
      summary: Overwrite a stopped connector's offset
      requestBody:
        description: A null offset removes it.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Offsets"}}}
      responses:
        "200": {$ref: "#/components/responses/Message"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Remove a stopped connector's offsets
      responses:
        "200": {$ref: "#/components/responses/Message"}
        default: {$ref: "#/components/responses/Error"}
  /connector-plugins:
    get:
      summary: List the connector class and, on request, converters, transforms and predicates
      parameters:
        - {name: connectorsOnly, in: query, schema: {type: boolean, default: true}}
      responses:
        "200":
          description: The classes.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    class: {type: string}
                    type: {type: string, enum: [source, converter, header_converter, transformation, predicate]}
                    version: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /connector-plugins/{plugin}/config:
    parameters: [$ref: "#/components/parameters/plugin"]
    get:
      summary: Describe a class's keys
      responses:
        "200":
          description: The keys.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Definition"}}}}
        default: {$ref: "#/components/responses/Error"}
  /connector-plugins/{plugin}/config/validate:
    parameters: [$ref: "#/components/parameters/plugin"]
    put:
      summary: Check a configuration, also against the live database
      requestBody: {$ref: "#/components/requestBodies/Config"}
      responses:
        "200": {description: Also when there are errors., content: {application/json: {schema: {$ref: "#/components/schemas/Validation"}}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/loggers:
    get:
      summary: List the loggers
      responses:
        "200":
          description: By name.
          content: {application/json: {schema: {type: object, additionalProperties: {$ref: "#/components/schemas/Level"}}}}
        default: {$ref: "#/components/responses/Error"}
  /admin/loggers/{logger}:
    parameters:
      - {name: logger, in: path, required: true, schema: {type: string}}
    get:
      summary: Get a logger's level
      responses:
        "200": {description: The level., content: {application/json: {schema: {$ref: "#/components/schemas/Level"}}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Set the level of a logger and of those beneath it
      parameters:
        - {name: scope, in: query, schema: {type: string, enum: [worker, cluster], default: worker}}
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [level], properties: {level: {type: string}}}}}
      responses:
        "200": {description: The loggers that were set., content: {application/json: {schema: {type: array, items: {type: string}}}}}
        "204": {description: Every worker will set it.}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    basic: {type: http, scheme: basic}
  parameters:
    name: {name: name, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    task: {name: task, in: path, required: true, schema: {type: integer}}
    plugin: {name: plugin, in: path, required: true, description: A full or simple class name., schema: {type: string}}
  requestBodies:
    Config: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Config"}}}}
  responses:
    Info: {description: The connector., content: {application/json: {schema: {$ref: "#/components/schemas/Info"}}}}
    Status: {description: Its state., content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
    Snapshot: {description: Its progress., content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}}
    Message: {description: Done., content: {application/json: {schema: {type: object, properties: {message: {type: string}}}}}}
    Health:
      description: 200 when healthy, 503 while starting, 500 outside the group.
      content:
        application/json:
          schema:
            type: object
            properties: {status: {type: string, enum: [healthy, starting, unhealthy]}, message: {type: string}}
    Error:
      description: A refusal or a failure.
      content:
        application/json:
          schema:
            type: object
            required: [error_code, message]
            properties: {error_code: {type: integer}, message: {type: string}}
  schemas:
    Config: {type: object, additionalProperties: {type: string}}
    TaskID: {type: object, properties: {connector: {type: string}, task: {type: integer}}}
    Info:
      type: object
      required: [name, config, tasks, type]
      properties:
        name: {type: string}
        config: {$ref: "#/components/schemas/Config"}
        tasks: {type: array, items: {$ref: "#/components/schemas/TaskID"}}
        type: {type: string, enum: [source, unknown]}
    State:
      type: object
      required: [state, worker_id]
      properties:
        id: {type: integer, description: Only for a task.}
        state: {type: string, enum: [UNASSIGNED, RUNNING, PAUSED, STOPPED, FAILED, RESTARTING]}
        worker_id: {type: string}
        version: {type: string}
        trace: {type: string, description: "Why the task failed or is retrying, and notices such as a table left out."}
    Status:
      type: object
      required: [name, connector, tasks, type]
      properties:
        name: {type: string}
        connector: {$ref: "#/components/schemas/State"}
        tasks: {type: array, items: {$ref: "#/components/schemas/State"}}
        type: {type: string, enum: [source, unknown]}
    Snapshot:
      type: object
      required: [id, kind, state, tables]
      properties:
        id: {type: string}
        kind: {type: string}
        state: {type: string, enum: [running, waiting, paused, completed, cancelled, failed]}
        detail: {type: string, description: "What it waits for, or why it failed."}
        tables:
          type: array
          items:
            type: object
            properties:
              table: {type: string}
              rows: {type: integer}
              estimated_rows: {type: integer}
              rows_per_second: {type: integer}
              seconds_left: {type: integer}
              done: {type: boolean}
    Offsets:
      type: object
      required: [offsets]
      properties:
        offsets:
          type: array
          items:
            type: object
            properties:
              partition: {type: object, example: {server: shop}}
              offset: {type: object, nullable: true, example: {lsn: 24023128}}
    Definition:
      type: object
      properties:
        name: {type: string}
        type: {type: string, enum: [BOOLEAN, STRING, INT, SHORT, LONG, DOUBLE, LIST, CLASS, PASSWORD]}
        required: {type: boolean}
        default_value: {type: string, nullable: true}
        importance: {type: string, enum: [HIGH, MEDIUM, LOW]}
        documentation: {type: string}
        group: {type: string}
        order: {type: integer}
        order_in_group: {type: integer}
        width: {type: string, enum: [NONE, SHORT, MEDIUM, LONG]}
        display_name: {type: string}
        dependents: {type: array, items: {type: string}}
    Validation:
      type: object
      required: [name, error_count, groups, configs]
      properties:
        name: {type: string}
        error_count: {type: integer}
        groups: {type: array, items: {type: string}}
        configs:
          type: array
          items:
            type: object
            properties:
              definition: {$ref: "#/components/schemas/Definition"}
              value:
                type: object
                properties:
                  name: {type: string}
                  value: {type: string, nullable: true}
                  recommended_values: {type: array, items: {type: string}}
                  errors: {type: array, items: {type: string}}
                  visible: {type: boolean}
    Level:
      type: object
      properties: {level: {type: string}, last_modified: {type: integer, nullable: true}}
