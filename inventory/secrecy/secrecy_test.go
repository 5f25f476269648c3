package secrecy

import (
	"regexp"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for name := range strings.FieldsSeq(`password adminPassword PGPASSWORD db_password_prod ansible_become_pass kube_api_pwd bindPW secret
		clientSecret client-secret oidc-client-secret token API_TOKEN tokenBase64 encryptionKey apiKey APIKey apikey accessKey secretKey
		AWS_SECRET_ACCESS_KEY aws_access_key_id client-key-data licenseKey cilium_ipsec_key bgp_peerpass auth credentials passphrase psk`) {
		if len(Of(name).Find("hunter2")) == 0 {
			t.Errorf("%s is shown", name)
		}
	}
	for name := range strings.FieldsSeq(`secretName existingSecret existingSecretPasswordKey secretKeyRef imagePullSecrets tlsSecret tokenFile
		token_ttl passwordKey password-file passwordLength topologyKey key publicKey sshPublicKey docker_rh_repo_gpgkey bypass proxy_pass
		etcd-s3-config-secret supplementary_addresses_in_ssl_keys authorization-mode secrets-encryption-provider author keycloak`) {
		if len(Of(name).Find("hunter2")) > 0 {
			t.Errorf("%s is hidden", name)
		}
	}
}

func TestValuesUnderASecretsName(t *testing.T) {
	for value, secret := range map[string]bool{
		"123456": true, "a": true, "/wJalrXUtnFEMI/K7MDENG": true, "a{{b": true,
		"": false, "False": false, "/run/secrets/db": false, "~/.ssh/id_rsa": false, "${DB_PASSWORD}": false, "ssh-ed25519 AAAA": false,
		"-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----": false, "ENC[AES256_GCM,data:abc=,iv:x=,tag:y=,type:str]": false,
	} {
		if got := len(Of("privateKey").Find(value)) > 0; got != secret {
			t.Errorf("%q: secret is %t", value, got)
		}
	}
}

var marked = regexp.MustCompile(`(?s)«.*?»`)

// check wants just the parts in «» found.
func check(t *testing.T, find func(string) []Span, texts ...string) {
	t.Helper()
	for _, text := range texts {
		plain := strings.NewReplacer("«", "", "»", "").Replace(text)
		if got := Replace(plain, find(plain), func(secret string) string { return "«" + secret + "»" }); got != text {
			t.Errorf("got\n%s\nwant\n%s", got, text)
		}
		if hidden := marked.ReplaceAllString(text, Mask); Hide(hidden, FindInProse(hidden)) != hidden {
			t.Errorf("masking it as a message changes\n%s", hidden)
		}
	}
}

func TestText(t *testing.T) {
	check(t, Anywhere.Find,
		"bob:«pw»@proxy:3128", "https://bob:«p@s/s:1»@proxy/x", "redis://:«pw»@db", "mysql://u:«pw»@tcp(db:3306)/x",
		"--proxy=bob:«pw»@h -v",
		"https://a:«one»@h1:2379,https://b:«two»@h2:2379", "https://«0123456789abcdefghij»@git/a", "postgres://u:$(DB_PASS)@db",
		`http://bob:«a "b»@proxy`, "git@host:ops/x.git", "ssh://git@host:22/x", "mailto:ops@example.org",
		"reg:5000/app:1.2@sha256:abc", "https://host:8443/@me",
		"host=db password=«pw» sslmode=off", "Server=db;Password=«p w»;Port=1", "https://h/x?token=«abc»&a=b",
		"run --password «pw1» --debug",
		"oidc-client-secret=«a'b c»", "token-file=/etc/token", "feature-gates=BoundToken=true,X=false", "<password>«pw»</password>",
		`{"user":"bob","clientSecret":"«a\"b»"}`, "{name: DB_PASSWORD, value: «pw»}", "cannot get token: connection refused",
		"a «-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----» b", "«LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0t»",
		"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t", "no header but Basic authorization, so", "image: ghcr.io/x/external-secrets:v1",
		"[db]\nuser = bob\npassword = «two words»\n", "port 6379\nrequirepass «pw12»\n", "export API_KEY='«a b»'\nHOME=/root\n",
		"{\n  \"env\": [\n    {\n      \"value\": \"«pw»\",\n      \"name\": \"TOKEN\"\n    }\n  ],\n  \"auth\": true\n}", `
kind: Secret
metadata:
  name: db
data:
  user: «Ym9i»
stringData:
  conf: |
    «a: 1
    b: 2»
---
kind: HelmChartConfig
data:
  user: bob
spec:
  valuesContent: |
    env:
    - name: LEVEL
      value: debug
    - name: DB_PASSWORD
      value: "«pw»"
    - name: TOKEN
      valueFrom:
        secretKeyRef:
          name: db
          key: password
    args:
      - --token
      - «abc»
      - "x-secret=«a b»"
      - plain
    secret:
      create: true
      name: db
    secrets:
      db: «pw»
      mountPath: somewhere
    apiKeys: «[a, b]»
    tokens: []
    key: «0123456789abcdef0123»
    escaped: "a: 1 \npassword: «p\"w»\nb: 2"
    data:
      - secretKey: password
        remoteRef:
          key: prod/db
`)
}

func TestProse(t *testing.T) {
	check(t, FindInProse, "rke2_token: RKE2 refuses it", "read token: EOF", `secrets "db-token": forbidden`, "--ask-become-pass or a vault",
		"GET http://bob:«pw»@proxy: timeout", "helm --set db.password=«pw» failed", `got {"token":"«abc»"}`)
}

func TestTemplates(t *testing.T) {
	check(t, Of("password").FindInTemplate, "{{ vault_pw }}", "{{ dir }}/token", "«abc»{{ x }}", "{{ x | default('«abc»') }}", "«a{{b»",
		"{{ lookup('password', dir + '/x.creds length=64') | lower }}")
	check(t, Anywhere.FindInTemplate, "https://bob:{{ pw }}@proxy", "https://bob:{{pw}}@proxy", "{{ user }}:«pw»@{{ host }}",
		"password: {{ pw }}\ntoken: «abc»")
}

func TestBeyond(t *testing.T) {
	for text, model := range map[string]string{
		"a «b» c «d\ne»":         "a ******** c ********",
		"same\nx: «Ym9iOnB3» y":  "same\nx: Ym9iOioq y",
		"«gone»\nw «old» z\nend": "w ******** z\nend\nnew",
	} {
		check(t, func(plain string) []Span { return Beyond(plain, model) }, text)
	}
}

func FuzzSpansLieInTheText(f *testing.F) {
	f.Add("a:\n  - password: \"x\\n\"\n  - b:c@d {{ e }} |\n", "a: ********")
	f.Fuzz(func(t *testing.T, text, model string) {
		for _, s := range Merge(Anywhere.Find(text), FindInProse(text), credentials.FindInTemplate(text), Beyond(text, model)) {
			if s.From < 0 || s.To > len(text) {
				t.Errorf("%v in %q", s, text)
			}
		}
	})
}
