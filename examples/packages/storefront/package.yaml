# An in-house app: every version exists, and shipping is editing `version`.
source: {any: true}
declare:
  - {name: replicas, type: integer, default: 1}
  - {name: host, type: string, required: true}
  - {name: currency, type: string, default: EUR, immutable: true, description: Stored prices are in it.}
  - {name: databasePassword, type: string, required: true, secret: true}
