extends: ../../base/cert-manager.yaml
version: "1.19"
after: {cluster: staging, soak: 24h}
approval: true
window: {cron: "0 2 * * 6", duration: 4h, timezone: Europe/Berlin}
