description: A load balancer for clusters on bare metal
url: https://metallb.io
source: {helm: {repo: https://metallb.github.io/metallb, chart: metallb}}
versions:
  "0.13":
    notes: The ConfigMap is no longer read. Convert the configuration to custom resources.
    url: https://metallb.io/release-notes/#version-0-13-2
  "0.14":
    notes: The AddressPool API is removed. Replace each one with an IPAddressPool first.
    url: https://metallb.io/release-notes/#version-0-14-2
  "0.15":
    notes: BGP sessions now carry only their own address family by default, and `disableMP` is deprecated.
    url: https://metallb.io/release-notes/#version-0-15-0
  "0.16":
    notes: >-
      The chart's default BGP backend becomes FRR-K8s, with its own DaemonSet and metric names. To keep FRR, set
      `speaker.frr.enabled` to true and `frrk8s.enabled` to false.
    url: https://metallb.io/installation/#upgrade
detect:
  charts: [metallb]
  images: [quay.io/metallb/controller]
  crds: [ipaddresspools.metallb.io]
install:
  namespace: metallb-system
  notes: Where Pod Security Admission is enforced, the namespace needs the privileged level. Add an IPAddressPool and an advertisement.
releases:
  - {version: 0.12.1}
  - {version: 0.13.12}
  - {version: 0.14.9}
  - {version: 0.15.3}
  - {version: 0.16.2}
edges:
  - {from: 0.13.12, to: 0.14.9, how: walked, kubernetes: "1.34"}
  - {from: 0.14.9, to: 0.15.3, how: walked, kubernetes: "1.34"}
  - {from: 0.15.3, to: 0.16.2, how: walked, kubernetes: "1.34"}
