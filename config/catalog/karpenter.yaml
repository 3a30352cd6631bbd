description: Provisions and consolidates nodes on AWS
url: https://karpenter.sh
source: {helm: {repo: "oci://public.ecr.aws/karpenter", chart: karpenter}}
versions:
  "1.0.5 - 1.1":
    tested: {kubernetes: "<=1.31"}
  "1.1":
    notes: >-
      The v1beta1 APIs are removed. Finish the v1 migration first, and set `group` and `kind` in every `nodeClassRef`.
    url: https://karpenter.sh/docs/upgrading/upgrade-guide/
  "1.2 - 1.4":
    tested: {kubernetes: "<=1.32"}
  "1.5":
    tested: {kubernetes: "<=1.33"}
  "1.6 - 1.8":
    tested: {kubernetes: "<=1.34"}
  "1.7":
    notes: The controller's IAM role needs `iam:ListInstanceProfiles`.
    url: https://karpenter.sh/docs/upgrading/upgrade-guide/
  "1.8.4":
    avoid: It can fail to schedule Pods that have certain topology spread constraints.
    url: https://karpenter.sh/docs/upgrading/upgrade-guide/
  "1.9 - 1.12":
    tested: {kubernetes: "<=1.35"}
  "1.11":
    notes: The controller's IAM role needs `ec2:DescribePlacementGroups` to use placement groups.
    url: https://karpenter.sh/docs/upgrading/upgrade-guide/
  "1.13 - 1.14":
    tested: {kubernetes: "<=1.36"}
  "1.15":
    tested: {kubernetes: "<=1.37"}
    notes: >-
      Node repair now follows disruption budgets. An invalid `spec.kubelet` is accepted, and then reported in the
      EC2NodeClass's status. Several metric labels change.
    url: https://karpenter.sh/docs/upgrading/upgrade-guide/
  "1.16":
    tested: {kubernetes: "1.32 - 1.37"}
    notes: >-
      First remove empty selector terms from each EC2NodeClass, and set `iops` on io1 and io2 volumes. If you return to
      1.15, keep these CRDs.
    url: https://karpenter.sh/docs/upgrading/upgrade-guide/
detect:
  charts: [karpenter]
  images: [public.ecr.aws/karpenter/controller]
install:
  namespace: kube-system
  notes: Set `settings.clusterName`, and give the controller its IAM role, before you commit.
releases:
  - {version: 1.0.14}
  - {version: 1.1.10}
  - {version: 1.2.8}
  - {version: 1.3.8}
  - {version: 1.4.4}
  - {version: 1.5.8}
  - {version: 1.6.8}
  - {version: 1.7.6}
  - {version: 1.8.8}
  - {version: 1.9.6}
  - {version: 1.10.2}
  - {version: 1.11.3}
  - {version: 1.12.2}
  - {version: 1.13.1}
  - {version: 1.14.6}
  - {version: 1.15.5}
  - {version: 1.16.0}
references:
  versions.tested: https://karpenter.sh/docs/upgrading/compatibility/
edges:
  - {from: 1.13.1, to: 1.14.6, how: walked, kubernetes: "1.34"}
  - {from: 1.14.6, to: 1.15.5, how: walked, kubernetes: "1.34"}
  - {from: 1.15.5, to: 1.16.0, how: walked, kubernetes: "1.34"}
