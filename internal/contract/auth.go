package contract

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/rke2"
)

const (
	// structuredAuthSince lists the releases that leave out their own flags when given a configuration file.
	structuredAuthSince rke2.Since = "v1.32.5 v1.33.1"
	// apiServerConfigVersion is the one version of these files that all supported releases read.
	apiServerConfigVersion = "apiserver.config.k8s.io/v1beta1"
)

func (t *translator) readAuthentication() {
	const structured = "kube_apiserver_use_authentication_config_file"
	r := t.shared
	switch {
	case r.On(structured):
		t.needRelease(r, structured, "an authentication configuration", structuredAuthSince)
		if r.On("kube_oidc_auth") {
			r.refuse("kube_oidc_auth", "the API server does not start with both OIDC flags and %s", structured).
				instead("Move the issuer to kube_apiserver_authentication_config_jwt.")
		}
		// RKE2 drops its anonymous-auth=false beside the file, so the file must say it.
		anonymous := merged(tree{"enabled": false}, r.mapping("kube_apiserver_authentication_config_anonymous"))
		t.addAPIFile("authentication-config", tree{
			"apiVersion": apiServerConfigVersion, "kind": "AuthenticationConfiguration",
			"jwt": r.list("kube_apiserver_authentication_config_jwt"), "anonymous": anonymous,
		})
	case r.On("kube_oidc_auth"):
		t.readOIDC()
	}
	if r.On("kube_webhook_token_auth") && r.require("kube_webhook_token_auth", "kube_webhook_token_auth_url") {
		cluster := t.webhookCluster("kube_webhook_token_auth_url")
		if data := strings.Join(strings.Fields(r.Text("kube_webhook_token_auth_ca_data")), ""); data != "" {
			r.certificates("kube_webhook_token_auth_ca_data")
			if cluster["certificate-authority-data"] = data; r.On("kube_webhook_token_auth_url_skip_tls_verify") {
				r.refuse("kube_webhook_token_auth_ca_data", "the API server does not start with both a CA and skipped verification").
					instead("Keep one of the two.")
			}
		}
		t.addAPIFile("authentication-token-webhook-config-file", webhookKubeconfig(cluster))
	}
}

func (t *translator) readOIDC() {
	r := t.shared
	r.require("kube_oidc_auth", "kube_oidc_url", "kube_oidc_client_id")
	if issuer := r.Text("kube_oidc_url"); issuer != "" && (!strings.HasPrefix(issuer, "https://") || strings.ContainsAny(issuer, "?#@")) {
		r.refuse("kube_oidc_url", "the API server takes only an https URL without a user, a query or a fragment")
	}
	t.all.setAny(table.APIServerArgs, "oidc-issuer-url", r.Text("kube_oidc_url"))
	for _, flag := range []string{"oidc-client-id", "oidc-username-claim", "oidc-username-prefix", "oidc-groups-claim", "oidc-groups-prefix"} {
		t.all.setAny(table.APIServerArgs, flag, r.Text("kube_"+strings.ReplaceAll(flag, "-", "_")))
	}
	file := r.Text("kube_oidc_ca_file")
	if r.given("kube_oidc_ca_cert") {
		file = cmp.Or(r.ownPath("kube_oidc_ca_file"), rke2.ConfigDir+"/oidc-ca.pem")
		t.controlPlane.files = append(t.controlPlane.files, rke2.File{Path: file, Mode: 0o644, Content: r.certificates("kube_oidc_ca_cert")})
	} else {
		t.controlPlane.requiredFiles = appendNew(t.controlPlane.requiredFiles, file)
	}
	t.all.setAny(table.APIServerArgs, "oidc-ca-file", file)
}

// ownPath reads where a file of drover's is to be written, which must not be one of RKE2's.
func (r *reader) ownPath(name string) string {
	file := r.Text(name)
	taken := []string{rke2.ConfigPath, rke2.RegistriesPath, rke2.KubeconfigPath, rke2.NodePasswordPath, admissionPath, resolverPath}
	if slices.Contains(taken, file) || strings.HasPrefix(file, rke2.ConfigDropInDir+"/") ||
		strings.HasPrefix(file, r.Text("rke2_data_dir")+"/server/") {
		r.refuse(name, "%s is a place of RKE2's own files", file).instead("Remove the variable, and drover chooses the path.")
	}
	return file
}

// certificates reads PEM, in base64 as Kubespray takes it or as it is.
func (r *reader) certificates(name string) []byte {
	text := []byte(r.Text(name))
	if decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(r.Text(name)), "")); err == nil {
		text = decoded
	}
	if block, _ := pem.Decode(text); block == nil || block.Type != "CERTIFICATE" {
		r.refuse(name, "must be the base64 of a certificate in PEM")
	}
	return text
}

func (t *translator) webhookCluster(urlName string) tree {
	cluster := tree{"server": t.shared.Text(urlName)}
	if skip := urlName + "_skip_tls_verify"; table.Lookup(skip) != nil && t.shared.On(skip) {
		cluster["insecure-skip-tls-verify"] = true
	}
	return cluster
}

func webhookKubeconfig(cluster tree) tree {
	const name = "webhook"
	return tree{
		"apiVersion": "v1", "kind": "Config", "current-context": name,
		"clusters": []tree{{"name": name, "cluster": cluster}},
		"users":    []tree{{"name": name, "user": tree{}}},
		"contexts": []tree{{"name": name, "context": tree{"cluster": name, "user": name}}},
	}
}

func (t *translator) readAuthorization() {
	const structured, authorizers = "kube_apiserver_use_authorization_config_file", "kube_apiserver_authorization_config_authorizers"
	r := t.shared
	if r.On(structured) {
		t.needRelease(r, structured, "an authorization configuration", structuredAuthSince)
		if r.On("kube_webhook_authorization") || r.given("authorization_modes") && len(r.Words("authorization_modes")) > 2 {
			r.refuse(structured, "the file takes the place of authorization_modes and kube_webhook_authorization").
				instead("List every authorizer in " + authorizers + ".")
		}
		list := r.list(authorizers)
		if list == nil {
			list = []any{tree{"type": "Node", "name": "node"}, tree{"type": "RBAC", "name": "rbac"}}
		}
		kinds := pick.Map(entry{r: r, variable: authorizers}.children("", list, nil), func(e entry) string { return e.text("type", table.Text) })
		r.checkAuthorizers(authorizers, kinds)
		t.addAPIFile("authorization-config",
			tree{"apiVersion": apiServerConfigVersion, "kind": "AuthorizationConfiguration", "authorizers": list})
		return
	}
	modes := r.Words("authorization_modes")
	if r.On("kube_webhook_authorization") {
		modes = appendNew(modes, "Webhook")
	}
	if r.given("authorization_modes") || r.On("kube_webhook_authorization") {
		t.all.set(table.APIServerArgs, "authorization-mode", modes)
	}
	// The API server starts only with both the mode and its file.
	switch listed := slices.Contains(modes, "Webhook"); {
	case listed && !r.On("kube_webhook_authorization"):
		r.refuse("authorization_modes", "the mode Webhook needs kube_webhook_authorization: true")
	case listed && r.require("kube_webhook_authorization", "kube_webhook_authorization_url"):
		t.addAPIFile("authorization-webhook-config-file", webhookKubeconfig(t.webhookCluster("kube_webhook_authorization_url")))
	}
}

func (r *reader) checkAuthorizers(name string, kinds []string) {
	if !slices.Contains(kinds, "Node") || !slices.Contains(kinds, "RBAC") {
		r.refuse(name, "RKE2's own components need both the authorizers Node and RBAC")
	}
}
