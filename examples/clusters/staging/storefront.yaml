extends: ../../base/storefront.yaml
version: 2.4.0
parameters:
  host: staging.shop.example.com
