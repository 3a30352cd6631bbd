description: The operator that runs Elasticsearch and Kibana
url: https://github.com/elastic/cloud-on-k8s
source: {helm: {repo: https://helm.elastic.co, chart: eck-operator}}
versions:
  "*":
    notes: An operator upgrade can restart every Elasticsearch and Kibana Pod.
    url: https://github.com/elastic/cloud-on-k8s/blob/v2.16.1/docs/operating-eck/upgrading-eck.asciidoc
  "2.14":
    tested: {kubernetes: "1.26 - 1.30"}
  "2.15":
    tested: {kubernetes: "1.27 - 1.31"}
  "2.16":
    tested: {kubernetes: "1.27 - 1.32"}
  "3.0":
    tested: {kubernetes: "1.28 - 1.32"}
  "3.1":
    tested: {kubernetes: "1.29 - 1.33"}
  "3.2":
    tested: {kubernetes: "1.30 - 1.34"}
  "3.3":
    tested: {kubernetes: "1.31 - 1.35"}
  "3.4":
    tested: {kubernetes: "1.31 - 1.36"}
  "3.5 - 3.6":
    tested: {kubernetes: "1.32 - 1.36"}
detect:
  charts: [eck-operator]
  images: [docker.elastic.co/eck/eck-operator]
  crds: [elasticsearches.elasticsearch.k8s.elastic.co]
install:
  namespace: elastic-system
releases:
  - {version: 2.14.0}
  - {version: 2.15.0}
  - {version: 2.16.1}
  - {version: 3.0.0}
  - {version: 3.1.0}
  - {version: 3.2.0}
  - {version: 3.3.2}
  - {version: 3.4.1}
  - {version: 3.5.0}
  - {version: 3.6.0}
references:
  versions.tested: https://github.com/elastic/cloud-on-k8s/blob/v3.6.0/README.md
edges:
  - {from: 3.3.2, to: 3.4.1, how: walked, kubernetes: "1.34"}
  - {from: 3.4.1, to: 3.5.0, how: walked, kubernetes: "1.34"}
  - {from: 3.5.0, to: 3.6.0, how: walked, kubernetes: "1.34"}
