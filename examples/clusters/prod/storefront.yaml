extends: ../../base/storefront.yaml
version: 2.4.0
after: {cluster: staging, soak: 1h}
freeze: [{from: 2027-11-20, until: 2027-12-01, timezone: Europe/Berlin}]
parameters:
  host: shop.example.com
  replicas: 3
