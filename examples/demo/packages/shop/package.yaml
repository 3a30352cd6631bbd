upgrade:
  step: minor
declare:
  - name: replicas
    type: integer
    default: 1
  - name: shards
    description: How the orders are split up. Data written with one count cannot be read with another.
    type: integer
    default: 4
    immutable: true
