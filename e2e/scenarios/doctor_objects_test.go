package scenarios

import (
	"fmt"
	"strings"
	"time"

	"github.com/drover-rke2/drover/e2e/harness"
)

// plantedSecret begins every credential of the doctor's scenario.
const plantedSecret = "PLANTED-7f3a-"

// plantedLog is what the controller of External Secrets says.
const plantedLog = `{"level":"error","msg":"Reconciler error","ExternalSecret":{"name":"denied","namespace":"shop"},` +
	`"error":"error processing spec.data[0] (key: prod/db), err: api error AccessDeniedException"}` + "\n" +
	`{"level":"debug","msg":"read ` + plantedSecret + `data"}` + "\n"

// doctorDeployment runs on server1, so that no other host's fault touches it. Its command does what its annotation says.
func doctorDeployment(namespace, name, behaviour, more string) string {
	script := map[string]string{"crash": "exit 1", "run": "trap exit TERM; busybox cat /tmp/log; busybox sleep 1d & wait"}[behaviour]
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %[2]s, namespace: %[1]s}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}, annotations: {lab.drover/behaviour: %s}}
    spec:
      nodeName: server1
      volumes: [{name: log, hostPath: {path: /root/planted.log, type: FileOrCreate}}]
      containers:
      - {name: %[2]s, image: "busybox:1", command: [busybox, sh, -c, %[6]q], volumeMounts: [{name: log, mountPath: /tmp/log}],
        env: [{name: PLAIN, value: %[5]senv}], %[4]s}
`, namespace, name, behaviour, more, plantedSecret, script)
}

// bareDefinition has no schema and no status subresource, so that a status can be planted along with its object.
func bareDefinition(group, kind, scope string) string {
	return fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s}
spec:
  group: %[1]s
  scope: %[4]s
  names: {kind: %[2]s, plural: %[3]ss}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, group, kind, strings.ToLower(kind), scope)
}

// planting collects objects, and the findings that they must cause.
type planting struct{ documents, findings []string }

func (p *planting) add(apiVersion, kind, place, rest string) {
	namespace, name, _ := strings.Cut(place, "/")
	p.documents = append(p.documents, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: '%s', name: %s}, %s}\n",
		apiVersion, kind, namespace, name, rest))
}

func (p *planting) expect(code, kind, place string) {
	if code != "" {
		p.findings = append(p.findings, code+" "+kind+" "+strings.TrimPrefix(place, "/"))
	}
}

func (p *planting) apply(c *harness.Cluster) {
	c.Apply("---\n" + strings.Join(p.documents, "---\n"))
	p.documents = nil
}

func readyStatus(ready bool, reason, message string) string {
	return fmt.Sprintf("status: {conditions: [{type: Ready, status: '%s', reason: %s, message: %q}]}",
		map[bool]string{true: "True", false: "False"}[ready], reason, message)
}

func (p *planting) warn(kind, place, message string) {
	namespace, name, _ := strings.Cut(place, "/")
	p.add("v1", "Event", place+".1",
		fmt.Sprintf("type: Warning, reason: UpdateFailed, lastTimestamp: %q, message: %q, involvedObject: {kind: %s, namespace: %s, name: %s}",
			time.Now().UTC().Format(time.RFC3339), message, kind, namespace, name))
}

// plantObjects stands in for cert-manager and External Secrets, whose images the lab lacks. It returns the findings to expect.
func plantObjects(c *harness.Cluster) []string {
	c.WriteFile("server1", "/root/planted.log", plantedLog)
	p := &planting{documents: []string{
		bareDefinition("external-secrets.io", "ExternalSecret", "Namespaced"), bareDefinition("external-secrets.io", "SecretStore", "Namespaced"),
		bareDefinition("external-secrets.io", "ClusterSecretStore", "Cluster"), bareDefinition("cert-manager.io", "Certificate", "Namespaced"),
		bareDefinition("cert-manager.io", "ClusterIssuer", "Cluster"), bareDefinition("acme.cert-manager.io", "Challenge", "Namespaced"),
	}}
	for _, namespace := range []string{"/eso", "/shop", "/locked"} {
		p.add("v1", "Namespace", namespace, "spec: {}")
	}
	p.documents = append(p.documents, doctorDeployment("eso", "external-secrets", "run", ""),
		doctorDeployment("shop", "app", "run", "envFrom: [{secretRef: {name: renamed}}]"))
	p.add("rbac.authorization.k8s.io/v1", "RoleBinding", "shop/eso",
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: "+
			"default, namespace: eso}]")
	p.apply(c)
	c.Kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")
	p.addIngresses()
	p.addExternalSecrets()
	p.apply(c)

	awaitLabField(c, "deployment -n eso external-secrets", "{.status.readyReplicas}", "1")
	pod := c.Kubectl("get", "pods", "-n", "eso", "-o", "jsonpath={.items[0].metadata.name}_{.items[0].metadata.uid}")
	if !harness.Real {
		c.WriteFile("server1", "/var/log/pods/eso_"+pod+"/external-secrets/0.log", plantedLog)
	}
	return p.findings
}

func (p *planting) addIngresses() {
	p.add("networking.k8s.io/v1", "IngressClass", "/nginx", "spec: {controller: example.com/nginx}")
	p.add("v1", "Service", "shop/web", "spec: {ports: [{port: 80}]}")
	p.add("v1", "Secret", "shop/sound-tls", "stringData: {tls.key: "+plantedSecret+"key}")
	p.add("cert-manager.io/v1", "ClusterIssuer", "/acme", readyStatus(false, "ErrRegisterACMEAccount", "Failed to register ACME account"))
	p.add("cert-manager.io/v1", "Certificate", "shop/sound", "spec: {secretName: sound-tls}, "+readyStatus(true, "Ready", ""))
	p.add("cert-manager.io/v1", "Certificate", "shop/web",
		"spec: {secretName: web-tls, issuerRef: {kind: ClusterIssuer, name: acme}}, "+readyStatus(false, "DoesNotExist", ""))
	p.expect("certificate-not-ready", "Certificate", "shop/web")
	for _, i := range []struct{ name, class, service, secret, code string }{
		{"sound", "nginx", "web", "sound-tls", ""},
		{"waiting", "nginx", "web", "web-tls", ""},
		{"classless", "null", "web", "sound-tls", "ingress-no-class"},
		{"misspelt", "ngnix", "web", "sound-tls", "ingress-unknown-class"},
		{"dangling", "nginx", "wbe", "sound-tls", "ingress-service-missing"},
		{"bare", "nginx", "web", "absent", "ingress-tls-secret-missing"},
	} {
		p.add("networking.k8s.io/v1", "Ingress", "shop/"+i.name,
			fmt.Sprintf("spec: {ingressClassName: %s, defaultBackend: {service: {name: %s, port: {number: 80}}}, tls: [{secretName: %s}]}",
				i.class, i.service, i.secret))
		p.expect(i.code, "Ingress", "shop/"+i.name)
	}
}

func (p *planting) addExternalSecrets() {
	const api, vault = "external-secrets.io/v1", "provider: {vault: {server: 'https://vault.example'}}"
	valid, invalid := readyStatus(true, "Valid", "store validated"), readyStatus(false, "InvalidProviderConfig", "unable to create client")
	p.add(api, "SecretStore", "shop/vault", "spec: {provider: {fake: {data: [{key: k, value: "+plantedSecret+"inline}]}}}, "+valid)
	p.add(api, "SecretStore", "locked/theirs", "spec: {"+vault+"}, "+valid)
	p.add(api, "ClusterSecretStore", "/shared", "spec: {"+vault+"}, "+valid)
	p.add(api, "SecretStore", "shop/classy", "spec: {controller: other, "+vault+"}")
	p.add(api, "SecretStore", "shop/aws", "spec: {provider: {aws: {auth: {jwt: {serviceAccountRef: {name: default}}}}}}, "+invalid)
	p.add(api, "SecretStore", "shop/far", "spec: {"+vault+"}, "+invalid)
	p.add(api, "SecretStore", "shop/odd", "spec: {"+vault+"}, "+invalid)
	p.warn("SecretStore", "shop/far", "could not get provider client: dial tcp 192.0.2.1:443: i/o timeout")
	p.expect("eso-no-role-annotation", "SecretStore", "shop/aws")
	p.expect("eso-no-route", "SecretStore", "shop/far")
	p.expect("eso-store-not-ready", "SecretStore", "shop/odd")
	p.expect("eso-cannot-create-secrets", "Namespace", "locked")
	p.add("v1", "Secret", "shop/sound", "stringData: {value: "+plantedSecret+"data}")
	p.add("v1", "Secret", "shop/other-name", "stringData: {value: x}")
	p.add("v1", "Secret", "shop/hollow", "type: Opaque")

	const entry = "error processing spec.data[0] (key: prod/db), err: "
	for _, es := range []struct {
		place, store, target string
		synced               bool
		event, code          string
	}{
		{place: "shop/sound", store: "vault", synced: true},
		{place: "shop/ignored", store: "classy", code: "eso-not-watched"},
		{place: "shop/storeless", store: "vualt", code: "eso-store-missing"},
		{place: "shop/abroad", store: "theirs", code: "eso-store-in-other-namespace"},
		{place: "shop/kindless", store: "shared", code: "eso-store-wrong-kind"},
		{place: "shop/barred", store: "shared, kind: ClusterSecretStore", event: entry + "denied by spec.condition",
			code: "eso-store-not-allowed"},
		{place: "shop/renamed", store: "vault", target: "name: other-name", synced: true, code: "eso-target-name"},
		{place: "shop/merging", store: "vault", target: "creationPolicy: Merge", synced: true, code: "eso-creation-policy"},
		{place: "shop/keyless", store: "vault", event: entry + "Secret does not exist", code: "eso-remote-key"},
		{place: "shop/partless", store: "vault", event: entry + "key pw does not exist in secret prod/db", code: "eso-remote-property"},
		{place: "shop/plain", store: "vault", event: "error processing spec.dataFrom[0].extract, err: unable to unmarshal secret prod/db",
			code: "eso-extract-not-json"},
		{place: "shop/denied", store: "vault", code: "eso-access-denied"},
		{place: "shop/roleless", store: "aws"},
		{place: "shop/cut-off", store: "far"},
		{place: "shop/unlucky", store: "odd"},
		{place: "locked/out", store: "theirs"},
		{place: "shop/hollow", store: "vault", synced: true, code: "eso-secret-empty"},
		{place: "shop/puzzling", store: "vault", event: "could not apply template: " + plantedSecret + "data", code: "eso-not-synced"},
	} {
		status := readyStatus(false, "SecretSyncedError", "could not get secret data from provider")
		if es.synced {
			status = readyStatus(true, "SecretSynced", "secret synced")
		}
		p.add(api, "ExternalSecret", es.place,
			fmt.Sprintf("spec: {secretStoreRef: {name: %s}, target: {%s}, data: [{secretKey: value, remoteRef: {key: prod/db}}]}, %s",
				es.store, es.target, status))
		if es.event != "" {
			p.warn("ExternalSecret", es.place, es.event)
		}
		p.expect(es.code, "ExternalSecret", es.place)
	}
}
