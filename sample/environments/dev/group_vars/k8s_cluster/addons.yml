# Paths start from the inventory's folder. 'drover addons render -i environments/dev' shows the result.
rke2_ingress_controller: traefik
cert_manager_enabled: true

acme_server: https://acme-staging-v02.api.letsencrypt.org/directory
acme_email: hostmaster@example.org

rke2_addons:
  - name: traefik
    chart_config: rke2-traefik
    values_files: [../../addons/traefik/base.yaml, ../../addons/traefik/dev.yaml]
  - name: issuers
    manifests: ../../addons/issuers
    needs: [cert-manager]
  - name: web
    kustomize: ../../addons/web/overlays/dev
    needs: [traefik, issuers, ingress-policy]

# An Ingress of an add-on is refused when it is rendered, and any other by the API server.
rke2_ingress_policy:
  require_class: true
  required_annotations: [cert-manager.io/cluster-issuer]
  enforce: admission_policy

# 'make gitops-bootstrap INVENTORY=environments/dev' installs the tool and points it here.
rke2_gitops:
  tool: argocd # or flux
  repository: https://git.example.org/platform/clusters.git
  revision: main
  path: clusters/dev
  # username: deploy
  # password: "{{ vault_git_token }}"
