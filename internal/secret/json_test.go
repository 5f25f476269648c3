package secret

import "testing"

func TestMaskJSON(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"ansible_become_password", `123456`, `"********"`},
		{"registries", `[{"password": "x", "port": 1.30, "token": ""}]`, `[{"password":"********","port":1.30,"token":""}]`},
		{"https_proxy", `"http://me:x@proxy"`, `"http://me:********@proxy"`},
		{"kube_token_auth", `"false"`, `"false"`},
		{"labels", `{"b": null, "auth": true}`, `{"b": null, "auth": true}`},
	} {
		if got := string(MaskJSON(c.name, []byte(c.value), false)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
