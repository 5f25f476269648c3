package contract

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/rke2"
)

// auditPolicyPath is not RKE2's own default path, where it writes a policy that logs nothing.
const auditPolicyPath = rke2.ConfigDir + "/audit-rules.yaml"

func (t *translator) readAudit() {
	r := t.shared
	if !r.On("kubernetes_audit") && !r.On("kubernetes_audit_webhook") {
		return
	}
	policy := t.yamlFile(cmp.Or(r.ownPath("audit_policy_file"), auditPolicyPath), tree{
		"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": r.auditRules(),
	})
	t.controlPlane.files = append(t.controlPlane.files, policy)
	t.controlPlane.config["audit-policy-file"] = policy.Path

	if log := r.Text("audit_log_path"); log == "-" {
		t.all.set(table.APIServerArgs, "audit-log-path", log)
	} else if r.On("kubernetes_audit") && r.require("kubernetes_audit", "audit_log_path", "audit_log_hostpath") {
		t.all.set(table.APIServerArgs, "audit-log-path", path.Join(r.Text("audit_log_hostpath"), path.Base(log)))
		t.controlPlane.directories = append(t.controlPlane.directories, r.Text("audit_log_hostpath"))
	}
	if r.On("kubernetes_audit_webhook") {
		// Kubespray's default is a domain that someone else may own.
		if v := r.get("audit_webhook_server_url"); !v.set || v.data == nil && !v.unknown && !v.bad {
			r.refuse("kubernetes_audit_webhook", "needs audit_webhook_server_url")
		}
		cluster := merged(t.webhookCluster("audit_webhook_server_url"), r.mapping("audit_webhook_server_extra_args"))
		t.addAPIFile("audit-webhook-config-file", webhookKubeconfig(cluster))
	}
}

func (r *reader) auditRules() []any {
	const name = "audit_policy_custom_rules"
	if !r.given(name) {
		return defaultAuditRules()
	}
	data := r.get(name).data
	if text, isText := data.(string); isText {
		if err := yaml.Unmarshal([]byte(text), &data); err != nil {
			r.refuse(name, "%v", err)
			return nil
		}
	}
	rules, isList := data.([]any)
	if !isList {
		r.refuse(name, "must be a YAML list of audit rules, or text that holds one")
	}
	keys := []string{"level", "users", "userGroups", "verbs", "resources", "namespaces", "nonResourceURLs", "omitStages", "omitManagedFields"}
	for _, e := range (entry{r: r, variable: name}).children("", rules, keys) {
		if !slices.Contains([]string{"None", "Metadata", "Request", "RequestResponse"}, e.text("level", table.Text)) {
			e.refuse("level must be None, Metadata, Request or RequestResponse")
		}
	}
	return rules
}

// defaultAuditRules drop the routine, keep no body that may hold a secret, and log the rest: requests of reads, and all of writes.
func defaultAuditRules() []any {
	list := strings.Fields
	resources := func(group, names string) tree { return tree{"group": group, "resources": list(names)} }
	once := list("RequestReceived")
	return []any{
		tree{"level": "None", "nonResourceURLs": list("/healthz* /livez* /readyz* /version /openapi/*")},
		tree{"level": "None", "resources": []tree{resources("", "events"), resources("events.k8s.io", "events")}},
		tree{"level": "None", "verbs": list("get update"), "resources": []tree{resources("coordination.k8s.io", "leases")}},
		tree{"level": "Metadata", "omitStages": once, "resources": []tree{
			resources("", "secrets configmaps serviceaccounts/token"), resources("authentication.k8s.io", "tokenreviews"),
			resources("helm.cattle.io", "helmcharts helmchartconfigs"),
		}},
		tree{"level": "None", "verbs": list("get list watch"), "userGroups": list("system:nodes")},
		tree{"level": "None", "verbs": list("get list watch"),
			"users": list("system:apiserver system:kube-proxy system:kube-controller-manager system:kube-scheduler system:rke2-supervisor " +
				"system:rke2-controller")},
		tree{
			"level": "Request", "omitStages": once, "verbs": list("update patch"), "resources": []tree{resources("", "nodes/status pods/status")},
		},
		tree{"level": "Request", "omitStages": once, "verbs": list("get list watch deletecollection")},
		tree{"level": "RequestResponse", "omitStages": once},
	}
}
