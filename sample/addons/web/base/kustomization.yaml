namespace: web
resources: [app.yaml, ingress.yaml]
