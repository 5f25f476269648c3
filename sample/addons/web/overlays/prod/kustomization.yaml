resources: [../../base]
replicas:
  - {name: web, count: 3}
patches:
  - target: {kind: Ingress, name: web}
    patch: |
      - {op: replace, path: /spec/rules/0/host, value: www.example.org}
      - {op: replace, path: /spec/tls/0/hosts/0, value: www.example.org}
