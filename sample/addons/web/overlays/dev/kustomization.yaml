resources: [../../base]
patches:
  - target: {kind: Ingress, name: web}
    patch: |
      - {op: replace, path: /spec/rules/0/host, value: web.dev.example.org}
      - {op: replace, path: /spec/tls/0/hosts/0, value: web.dev.example.org}
