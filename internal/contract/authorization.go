package contract

import (
	"slices"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/pick"
)

func (t *translator) readAuthorization() {
	const structured, authorizers = "kube_apiserver_use_authorization_config_file", "kube_apiserver_authorization_config_authorizers"
	r := t.shared
	if r.On(structured) {
		t.needRelease(r, structured, "an authorization configuration", structuredAuthSince)
		if r.On("kube_webhook_authorization") || r.given("authorization_modes") && len(r.Words("authorization_modes")) > 2 {
			r.refuse(structured, "the file takes the place of authorization_modes and kube_webhook_authorization").instead("List every authorizer in " + authorizers + ".")
		}
		list := r.list(authorizers)
		if list == nil {
			list = []any{tree{"type": "Node", "name": "node"}, tree{"type": "RBAC", "name": "rbac"}}
		}
		kinds := pick.Map(entry{r: r, variable: authorizers}.children("", list, nil), func(e entry) string { return e.text("type", table.Text) })
		r.checkAuthorizers(authorizers, kinds)
		t.addAPIFile("authorization-config", tree{"apiVersion": apiServerConfigVersion, "kind": "AuthorizationConfiguration", "authorizers": list})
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
