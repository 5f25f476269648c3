package doctor

import (
	"fmt"
	"testing"
	"time"
)

func ready(status, message string) string {
	return fmt.Sprintf("status: {conditions: [{type: Ready, status: %q, message: %q}]}", status, message)
}

func (w *world) ingress(class, port, more string) {
	w.put("ingresses", "shop/web", fmt.Sprintf(
		"spec: {ingressClassName: %s, tls: [{secretName: tls}, {}], rules: [{host: x}, {http: {paths: [{backend: {service: "+
			"{name: web, port: {%s}}}}]}}]}, %s", class, port, more))
}

func (w *world) unissued(issuerRef string) {
	w.drop("secrets", "shop/tls")
	w.put("certificates", "shop/web", "spec: {secretName: tls, dnsNames: [shop.example], issuerRef: {"+issuerRef+"}}, "+ready("False",
		"Issuing certificate as Secret does not exist"))
}

func TestIngresses(t *testing.T) {
	const subject, certificate = " Ingress shop/web", "certificate-not-ready Certificate shop/web"
	checkFaults(t, func() *world {
		w := newWorld()
		w.put("ingressclasses", "/nginx", "")
		w.put("services", "shop/web", "spec: {ports: [{name: http, port: 80}]}")
		w.put("secrets", "shop/tls", "")
		w.put("clusterissuers", "/acme", ready("True", ""))
		w.workload("deployments", "cert-manager/cert-manager", 1, 1, "")
		w.ingress("nginx", "name: http", "")
		return w
	}, []fault{
		{"healthy", func(*world) {}, "", nil},
		{"no class", func(w *world) { w.ingress("null", "number: 80", "") }, "ingress-no-class" + subject, nil},
		{"no class, but served", func(w *world) {
			w.ingress("null", "number: 80", "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}")
		}, "", nil},
		{"no class, but a default", func(w *world) {
			w.ingress("null", "number: 80", "")
			w.put("ingressclasses", "/nginx", "metadata: {annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}")
		}, "", nil},
		{"the old annotation", func(w *world) {
			w.ingress("null", "number: 80", "metadata: {annotations: {kubernetes.io/ingress.class: nginz}}")
		}, "ingress-unknown-class" + subject, says(`"nginx" is close`)},
		{"a failed controller accounts for its class", func(w *world) {
			w.drop("ingressclasses", "/nginx")
			w.chart("rke2-ingress-nginx", "CrashLoopBackOff", time.Hour)
		}, "chart-failed HelmChart kube-system/rke2-ingress-nginx", nil},
		{
			"a wrong port", func(w *world) { w.ingress("nginx", "number: 81", "") }, "ingress-service-missing" + subject, says("it has 80 and http"),
		},
		{"both in another namespace", func(w *world) {
			for resource, name := range map[string]string{"services": "web", "secrets": "tls"} {
				w.drop(resource, "shop/"+name)
				w.put(resource, "default/"+name, "")
			}
		}, "ingress-service-missing" + subject + "; ingress-tls-secret-missing" + subject, says("Service default/web", "Secret default/tls")},
		{"a ClusterIssuer as an Issuer", func(w *world) {
			w.unissued("name: acme")
		}, certificate, says("Issuer shop/acme does not exist", "the ClusterIssuer acme", "has no TLS Secret")},
		{"a challenge", func(w *world) {
			w.unissued("name: acme, kind: ClusterIssuer")
			w.put("challenges", "shop/c", "spec: {dnsName: shop.example, type: HTTP-01}, status: {state: pending, reason: wrong status code 404}")
		}, certificate, says("HTTP-01 challenge", "404")},
		{"no cert-manager", func(w *world) {
			w.unissued("name: x, group: other.example")
			w.drop("deployments", "cert-manager/cert-manager")
		}, certificate, says("cert-manager does not run")},
		{"an operator's list fails alone", func(w *world) {
			w.broken = "externalsecrets"
			w.ingress("x", "number: 80", "")
		}, "ingress-unknown-class" + subject + "; not-examined cluster", says("conversion webhook")},
	})
}

// external replaces the ExternalSecret, and takes its Secret away.
func (w *world) external(store, target, status string) {
	w.drop("secrets", "shop/db")
	w.put("externalsecrets", "shop/db",
		fmt.Sprintf("spec: {secretStoreRef: {name: %s}, target: {%s}, data: [{remoteRef: {key: prod/db, property: pw}}]}, %s",
			store, target, ready(status, "could not get secret data from provider")))
}

func fails(message string) func(*world) {
	return func(w *world) {
		w.external("main", "", "False")
		w.event("ExternalSecret", "shop/db", "UpdateFailed", message)
	}
}

func storeFails(provider, message string) func(*world) {
	return func(w *world) {
		fails(`SecretStore "main" is not ready`)(w)
		w.put("secretstores", "shop/main", "spec: {provider: {"+provider+"}}, "+ready("False", "unable to create client"))
		w.event("SecretStore", "shop/main", "InvalidProviderConfig", message)
	}
}

func both(plants ...func(*world)) func(*world) {
	return func(w *world) {
		for _, plant := range plants {
			plant(w)
		}
	}
}

func worldWithSecrets() *world {
	w := newWorld()
	w.workload("deployments", "eso/external-secrets", 1, 1, "")
	w.workload("deployments", "eso/hook", 1, 1, "image: 'ghcr.io/external-secrets/external-secrets:v1', args: [webhook]")
	w.put("pods", "eso/controller", "owner: external-secrets, spec: {nodeName: s1}, status: {conditions: [{type: Ready, status: 'True'}]}")
	w.put("secretstores", "shop/main", "spec: {provider: {vault: {server: 'https://vault.example'}}}, "+ready("True", ""))
	w.external("main", "", "True")
	w.put("secrets", "shop/db", "data: {pw: eA==}")
	return w
}

func TestExternalSecrets(t *testing.T) {
	const (
		es, store = " ExternalSecret shop/db", " SecretStore shop/main"
		entry     = "error processing spec.data[0] (key: prod/db), err: "
		jwt       = "aws: {auth: {jwt: {serviceAccountRef: {name: reader}}}}"
	)
	stopped := func(w *world) { w.workload("deployments", "eso/external-secrets", 0, 0, "") }
	refers := func(store string) func(*world) { return func(w *world) { w.external(store, "", "False") } }
	has := func(resource, place, body string) func(*world) {
		return func(w *world) { w.put(resource, place, body) }
	}
	checkFaults(t, worldWithSecrets, []fault{
		{"healthy, with an old event", func(w *world) { w.event("ExternalSecret", "shop/db", "UpdateFailed", "AccessDenied") }, "", nil},
		{"the controller is down", both(refers("main"), stopped), "eso-controller-down Deployment eso/external-secrets",
			says("--replicas=1", "there is no Secret shop/db")},
		{"its webhook is no controller", func(w *world) {
			w.drop("deployments", "eso/external-secrets")
		}, "eso-controller-down External Secrets", nil},
		{"it crashes", func(w *world) {
			w.workload("deployments", "eso/external-secrets", 1, 0, "")
			w.pod("eso/external-secrets", "a1", "CrashLoopBackOff", time.Second)
			w.logs["external-secrets-pod"] = `{"level":"error","msg":"unable to start manager"}`
		}, "eso-controller-down Deployment eso/external-secrets", says("unable to start manager")},
		{"which excuses no missing store", both(refers("mian"), stopped),
			"eso-controller-down Deployment eso/external-secrets; eso-store-missing" + es, says(`"main" is close`)},
		{"another namespace is watched", both(refers("main"), func(w *world) {
			w.workload("deployments", "eso/external-secrets", 1, 1, "args: [--namespace=eso]")
		}), "eso-not-watched" + es, nil},
		{"elsewhere", both(refers("far"), has("secretstores", "other/far", "")), "eso-store-in-other-namespace" + es, says("other/far")},
		{"a ClusterSecretStore", both(refers("all"), has("clustersecretstores", "/all", ""), has("secretstores", "other/all", "")),
			"eso-store-wrong-kind" + es, says("kind to ClusterSecretStore")},
		{"the other way", refers("main, kind: ClusterSecretStore"), "eso-store-wrong-kind" + es, says("kind to SecretStore")},
		{"a generator needs no store", has("externalsecrets", "shop/new", "spec: {dataFrom: [{sourceRef: {generatorRef: {}}}]}"),
			"eso-not-synced ExternalSecret shop/new", nil},
		{"None", func(w *world) { w.external("main", "creationPolicy: None", "True") }, "eso-creation-policy" + es, nil},
		{"Merge", func(w *world) { w.external("main", "creationPolicy: Merge", "True") }, "eso-creation-policy" + es, nil},
		{"another name", both(func(w *world) {
			w.external("main", "name: creds", "True")
		}, has("secrets", "shop/creds", "data: {a: eA==}")), "", nil},
		{"looked for under its own", both(func(w *world) {
			w.external("main", "name: creds", "True")
			w.workload("statefulsets", "shop/app", 1, 0, "env: [{valueFrom: {secretKeyRef: {name: db}}}]")
		}, has("secrets", "shop/creds", "data: {a: eA==}")), "eso-target-name" + es, says("StatefulSet shop/app")},
		{"owned", fails("secret is owned by another ExternalSecret: db2"), "eso-target-name" + es, nil},
		{"no key", fails(entry + "Secret does not exist"), "eso-remote-key" + es, says("key prod/db, property pw")},
		{"no key, with deletionPolicy Delete", func(w *world) {
			w.external("main", "", "True")
			w.event("ExternalSecret", "shop/db", missingKeyReason, "secret does not exist at provider using spec.dataFrom[0] (key=prod/db)")
		}, "eso-remote-key" + es, nil},
		{"no property in AWS", fails(entry + "key pw does not exist in secret prod/db"), "eso-remote-property" + es, nil},
		{"in Vault", fails(entry + `cannot find secret data for key: "pw"`), "eso-remote-property" + es, nil},
		{"in Azure", fails(entry + "property pw does not exist in key db"), "eso-remote-property" + es, nil},
		{"not JSON", fails("error processing spec.dataFrom[0].extract, err: unable to unmarshal secret from JSON: invalid character"),
			"eso-extract-not-json" + es, nil},
		{"denied", fails(entry + "Code: 403. Errors: * permission denied"), "eso-access-denied" + es, nil},
		{"a key's name is no answer", fails("error processing spec.data[0] (key: forbidden), err: dial tcp 192.0.2.1:443: i/o timeout"),
			"eso-no-route" + store, says("vault.example")},
		{"only the log knows", both(refers("main"), func(w *world) {
			w.logs["controller"] = `{"ExternalSecret":{"name":"db","namespace":"shop"},"error":"AccessDeniedException"}` + "\n" +
				`{"ExternalSecret":{"name":"db","namespace":"other"},"error":"Secret does not exist"}`
		}), "eso-access-denied" + es, says("controller's log")},
		{"no role",
			both(storeFails(jwt, "an IAM role must be associated with service account reader"), has("serviceaccounts", "shop/reader", "")),
			"eso-no-role-annotation" + store, says("annotate serviceaccount reader eks.amazonaws.com/role-arn=ROLE")},
		{"a role that is refused", both(storeFails(jwt, "AccessDenied: Not authorized to perform sts:AssumeRoleWithWebIdentity"),
			has("serviceaccounts", "shop/reader", "metadata: {annotations: {eks.amazonaws.com/role-arn: arn}}")), "eso-access-denied" + store, nil},
		{"the controller has no role",
			both(storeFails("aws: {}", "no EC2 IMDS role found, dial tcp: i/o timeout"), has("serviceaccounts", "eso/default", "")),
			"eso-no-role-annotation" + store, says("eso/default")},
		{"no right", both(refers("main"), func(w *world) { w.locked = "shop" }), "eso-cannot-create-secrets Namespace shop",
			says("--as system:serviceaccount:eso:default")},
		{"the API's refusal is not the provider's", fails(`secrets is forbidden: User "x" cannot create resource "secrets" in API group ""`),
			"eso-cannot-create-secrets Namespace shop", nil},
		{"a policy is in the way",
			both(storeFails("vault: {}", "context deadline exceeded"), has("networkpolicies", "eso/deny", "spec: {policyTypes: [Egress]}")),
			"eso-no-route" + store, says("eso/deny")},
		{"DNS accounts for a failed lookup", both(fails(entry+"dial tcp: lookup vault.example on 10.43.0.10:53: i/o timeout"), func(w *world) {
			w.workload("deployments", "kube-system/"+dnsName, 0, 0, "")
		}), "dns-not-rolled-out CoreDNS", says("shop/db")},
		{"a store's missing login is no remote key", storeFails("vault: {}", `secrets "vault-login" not found`),
			"eso-store-not-ready" + store, says("vault-login")},
		{"empty values", has("secrets", "shop/db", "data: {pw: ''}"), "eso-secret-empty" + es, says("every value")},
		{"stale", both(fails(entry+"AccessDenied"), has("secrets", "shop/db", "data: {pw: eA==}")), "eso-access-denied" + es,
			says("no longer refreshed")},
	})
}
