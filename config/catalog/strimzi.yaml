description: The operator that runs Apache Kafka clusters
url: https://strimzi.io
source: {helm: {repo: "oci://quay.io/strimzi-helm", chart: strimzi-kafka-operator}}
upgrade:
  step: minor
  stops: ["0.49 - 0.51"]
versions:
  "*":
    notes: Each release supports only a few Kafka versions. Check `spec.kafka.version` of every cluster against it.
    url: https://strimzi.io/downloads/
  "0.43":
    tested: {kubernetes: ">=1.23"}
  "0.44 - 0.47":
    tested: {kubernetes: ">=1.25"}
  "0.46":
    notes: ZooKeeper, MirrorMaker 1 and Kafka 3.8 are no longer supported.
    url: https://github.com/strimzi/strimzi-kafka-operator/blob/1.4.0/CHANGELOG.md
    checks:
      - name: kraft-clusters
        when: before
        objects: {kind: Kafka.kafka.strimzi.io}
        expression: objects.all(k, k.?status.?kafkaMetadataState.orValue("KRaft") == "KRaft")
        message: Finish the migration from ZooKeeper to KRaft on Strimzi 0.45 first.
  "0.48 - 0.50":
    tested: {kubernetes: ">=1.27"}
  "0.48":
    notes: Kafka 3.9 is no longer supported.
    url: https://github.com/strimzi/strimzi-kafka-operator/blob/1.4.0/CHANGELOG.md
  "0.49":
    notes: The v1 API is added. Convert your resources to it before 1.0.
    url: https://github.com/strimzi/strimzi-kafka-operator/blob/1.4.0/CHANGELOG.md
  "0.51 - 1.2":
    tested: {kubernetes: ">=1.30"}
  "0.51":
    notes: Kafka 4.0 is no longer supported.
    url: https://github.com/strimzi/strimzi-kafka-operator/blob/1.4.0/CHANGELOG.md
  "1.0":
    notes: >-
      Only the v1 API is served. Rungs migrates the stored objects, and stops at one that needs the `convert-resource`
      and `crd-upgrade` commands of Strimzi's conversion tool.
    url: https://strimzi.io/docs/operators/1.0.0/deploying.html#assembly-api-conversion-str
    # The storage migration finds the fields that v1 removes. These checks find those that it newly requires.
    checks:
      - name: converted-connect-clusters
        when: before
        objects: {kind: KafkaConnect.kafka.strimzi.io}
        expression: >-
          objects.all(c, has(c.spec) &&
          ["replicas", "groupId", "configStorageTopic", "statusStorageTopic", "offsetStorageTopic"].all(f, f in c.spec))
        message: Run the `convert-resource` command of Strimzi's v1 API conversion tool first.
      - name: converted-mirror-makers
        when: before
        objects: {kind: KafkaMirrorMaker2.kafka.strimzi.io}
        expression: objects.all(m, has(m.spec) && ["replicas", "target", "mirrors"].all(f, f in m.spec))
        message: Run the `convert-resource` command of Strimzi's v1 API conversion tool first.
      - name: converted-bridges
        when: before
        objects: {kind: KafkaBridge.kafka.strimzi.io}
        expression: objects.all(b, has(b.spec) && has(b.spec.replicas))
        message: Run the `convert-resource` command of Strimzi's v1 API conversion tool first.
  "1.1":
    notes: Kafka 4.1 is no longer supported.
    url: https://github.com/strimzi/strimzi-kafka-operator/blob/1.4.0/CHANGELOG.md
  "1.3 - 1.4":
    tested: {kubernetes: ">=1.32"}
  "1.4":
    notes: Kafka 4.2 is no longer supported.
    url: https://github.com/strimzi/strimzi-kafka-operator/blob/1.4.0/CHANGELOG.md
detect:
  charts: [strimzi-kafka-operator]
  images: [quay.io/strimzi/operator]
  crds: [kafkas.kafka.strimzi.io]
install:
  namespace: kafka
releases:
  - {version: 0.43.0}
  - {version: 0.44.0}
  - {version: 0.45.2}
  - {version: 0.46.1}
  - {version: 0.47.0}
  - {version: 0.48.0}
  - {version: 0.49.1}
  - {version: 0.50.1}
  - {version: 0.51.0}
  - {version: 1.0.1}
  - {version: 1.1.0}
  - {version: 1.2.0}
  - {version: 1.3.1}
  - {version: 1.4.0}
references:
  upgrade.step: https://github.com/strimzi/strimzi-kafka-operator/blob/1.4.0/documentation/modules/upgrading/con-upgrade-paths.adoc
  upgrade.stops: https://strimzi.io/docs/operators/1.0.0/deploying.html#assembly-api-conversion-str
  versions.tested: https://github.com/strimzi/strimzi-kafka-operator/blob/1.4.0/CHANGELOG.md
edges:
  - {from: 1.1.0, to: 1.2.0, how: walked, kubernetes: "1.34"}
  - {from: 1.2.0, to: 1.3.1, how: walked, kubernetes: "1.34"}
  - {from: 1.3.1, to: 1.4.0, how: walked, kubernetes: "1.34"}
