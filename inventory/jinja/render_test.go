package jinja

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func dictOf(pairs ...any) *Dict {
	d := new(Dict)
	for i := 0; i < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
	return d
}

func checkValues(t *testing.T, env Env, wanted map[string]string) {
	t.Helper()
	for text, want := range wanted {
		result, err := render(text, env)
		if got := asJSON(t, result.Value); err != nil || got != want {
			t.Errorf("%s: got %s (error: %v), want %s", text, got, err, want)
		}
	}
}

func checkErrors(t *testing.T, env Env, wanted map[string]string) {
	t.Helper()
	for text, want := range wanted {
		if _, err := render(text, env); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s: got the error %v, want one with %q", text, err, want)
		}
	}
}

func TestNamesWhatIsNotSupported(t *testing.T) {
	checkErrors(t, Env{}, map[string]string{
		"{% include 'a' %}":                                        "the tag 'include' is not supported",
		"{% for a in [] recursive %}{% endfor %}":                  "'recursive'",
		"#jinja2:trim_blocks:False\n{{ 1 }}":                       "'#jinja2:'",
		"{{ 1 | community.general.json_query('a') }}":              "the filter 'community.general.json_query' is not supported",
		"{{ 'a' | password_hash | default('b') }}":                 "'password_hash'",
		"{{ [1] | map('nope') }}":                                  "the filter 'nope'",
		"{{ 1 is vault_encrypted }}":                               "the test 'vault_encrypted'",
		"{{ 'a'.encode() }}":                                       "the method 'encode'",
		"{% set _ = {}.popitem() %}a":                              "the method 'popitem'",
		"{% set _ = [].sort(key=1) %}a":                            "the argument 'key'",
		"{{ {} | to_yaml(canonical=true) }}":                       "the argument 'canonical'",
		"{{ 'a' | b64encode('utf-16-le') }}":                       "encoding='utf-16-le'",
		"{{ '1' is version('1', version_type='pep440') }}":         "'pep440'",
		"{{ '10.0.0.1' | ipaddr('6to4') }}":                        "the query '6to4'",
		"{{ 'a' is match('a*+') }}":                                "'*+' is not supported",
		"{{ now() }}":                                              "'now' is not supported",
		"{{ 60 | random }}":                                        "only with a seed",
		"{{ lookup('url', 'a') }}":                                 "the lookup 'url' is not supported",
		"{{ lookup('pipe', 'true') | default(1) }}":                "the lookup 'pipe' is refused",
		"{{ q('ansible.builtin.pipe', 'true', errors='ignore') }}": "the lookup 'pipe' is refused",
	})
}

func TestWhereAnsibleHasNoSteadyAnswer(t *testing.T) {
	checkValues(t, Env{}, map[string]string{
		"{{ ['b', 'a', 'b'] | union(['c', 'a']) }}":                                   `["b", "a", "c"]`,
		"{{ '10.0.0.0/8' | ipaddr(1) }}":                                              `"10.0.0.1/8"`,
		"{{ '10.0.0.0/8' | ansible.netcommon.nthhost(1) }}":                           `"10.0.0.1"`,
		"{{ '10.0.0.1' is ansible.utils.in_network '10.0.0.0/8' }}":                   `true`,
		"{{ '10.0.0.0/8' is ansible.utils.supernet_of '10.1.0.0/16' }}":               `true`,
		"{{ '10.0.0.1' is ansible.utils.in_any_network ['fd00::/8', '11.0.0.0/8'] }}": `false`,
		"{{ ['a', 'b', 'a'].count('a') }}":                                            `2`,
	})
}

func TestFailedValuesMatterOnlyWhenUsed(t *testing.T) {
	errOffline := errors.New("known after connecting")
	env := Env{Vars: variables{
		"ip": "10.0.0.1", "fact": errOffline,
		"broken": fmt.Errorf("in broken: %w", &UndefinedError{Name: "other", Reason: "'other' is undefined"}),
		"mixed":  dictOf("good", int64(1), "bad", Lazy(func() (any, error) { return nil, errOffline })),
		"hosts":  variables{"a": variables{"ip": "10.0.0.2", "fact": errOffline}},
		"gone":   ErrOmitted,
	}}
	checkValues(t, env, map[string]string{
		"{{ ip | default(fact.address) }}":                   `"10.0.0.1"`,
		"{{ true | ternary(1, fact | upper) }}":              `1`,
		"{{ broken | default(2) }}":                          `2`,
		"{{ [mixed.good, mixed | length, 'bad' in mixed] }}": `[1, 2, true]`,
		"{{ (mixed | combine({'bad': 2})) }}":                `{"good": 1, "bad": 2}`,
		"{{ hosts | map('extract', hosts, 'ip') }}":          `["10.0.0.2"]`,
		"{{ {'a': gone, 'b': 1} }}":                          `{"b": 1}`,
	})
	for _, text := range []string{
		"{{ fact.address | default(1) }}", "{{ fact is defined }}", "{{ fact | mandatory }}", "{{ mixed }}", "{{ 'fact' in hosts.a }}",
		"{{ hosts.values() | selectattr('fact', 'defined') }}", "{{ hosts.values() | map(attribute='fact', default=1) }}",
		"{{ lookup('vars', 'fact', default=1) }}", "{{ hosts.a.get('fact', 1) }}",
		"{% set l = [] %}{% set _ = l.append(fact.address) %}{{ l }}",
	} {
		if _, err := render(text, env); !errors.Is(err, errOffline) {
			t.Errorf("%s: got the error %v", text, err)
		}
	}
	_, err := render("{{ broken }}/bin", env)
	if missing, ok := errors.AsType[*UndefinedError](err); !ok || missing.Name != "other" {
		t.Errorf("got the error %v, want 'other' undefined", err)
	}
	if _, err := render("{{ nope | default(omit) }}", env); !errors.Is(err, ErrOmitted) {
		t.Errorf("got the error %v, want ErrOmitted", err)
	}
}

func TestSecrets(t *testing.T) {
	const password = "hunter2"
	env := Env{Vars: variables{
		"token":    Secret{password},
		"registry": dictOf("host", "example.com", "password", Lazy(func() (any, error) { return Secret{password}, nil })),
		"tokens":   []any{Secret{password}},
	}}
	for text, want := range map[string]bool{
		"{{ token | b64encode }}": true, "{{ registry }}": true, "{{ tokens }}": true, "{{ tokens + [] }}": true,
		"{{ registry | combine({}) | to_json }}": true, "{{ 'a' if token else 'b' }}": true, "{{ 'x' in tokens }}": true,
		"{{ registry.host }}": false, "{{ 1 if true else token }}": false,
	} {
		if result, err := render(text, env); err != nil || result.Secret != want {
			t.Errorf("%s: secret is %t (error: %v), want %t", text, result.Secret, err, want)
		}
	}
	for _, code := range []string{
		"registry[token]", "token | ipmath(1)", "token | from_json", "'a' is match(token ~ '(')", "[1] | map(token)", "lookup(token)",
		"lookup('file', token)", "lookup('vars', token)", "undef(token)", "nope | mandatory(token)", "[].index(token)", "1 | int(**{token: 1})",
	} {
		if _, err := render("{{ "+code+" }}", env); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got the error %v, want one without the secret", code, err)
		}
	}
	checkErrors(t, env, map[string]string{"{{ token | password_hash }}": "'password_hash'"})
}

func TestLookups(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.txt": " outer \n", "b.txt": "outer", "files/b.txt": "inner\n", "sealed": "$ANSIBLE_VAULT;1.1;AES256\n00\n",
		"credentials/key.creds": "abc123\n", "credentials/with space": "abc salt=xyz\n",
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	env := Env{Dir: dir, LookupEnv: func(name string) (string, bool) { return dir, name == "HOME" }}
	checkValues(t, env, map[string]string{
		"{{ lookup('file', 'a.txt') }}":                               `" outer"`,
		"{{ lookup('file', '~/a.txt', lstrip=true, rstrip=false) }}":  `"outer \n"`,
		"{{ query('file', 'a.txt', 'b.txt') }}":                       `[" outer", "inner"]`,
		"{{ lookup('file', lookup('env', 'HOME') ~ '/b.txt') }}":      `"outer"`,
		"{{ lookup('password', 'credentials/with space length=8') }}": `"abc"`,
	})
	checkErrors(t, env, map[string]string{
		"{{ lookup('file', 'files') }}":                       "not a regular file",
		"{{ lookup('file', 'sealed') }}":                      "no vault password",
		"{{ lookup('password', '/dev/null') }}":               "a new password on every run",
		"{{ lookup('password', 'a.txt encrypt=md5_crypt') }}": "'encrypt'",
	})
	env.Decrypt = func([]byte) ([]byte, error) { return []byte("abc123\n"), nil }
	for _, text := range []string{
		"{{ lookup('file', 'sealed') }}", "{{ lookup('password', 'credentials/key.creds length=64 chars=hexdigits') }}",
	} {
		if result, err := render(text, env); err != nil || result != (Result{"abc123", true}) {
			t.Errorf("%s: got %v, error %v", text, result, err)
		}
	}
	if _, err := render("{{ lookup('password', 'new/key length=64') }}", env); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got the error %v for a missing password", err)
	}
	if _, err := os.Stat(filepath.Join(dir, "new")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the password lookup made a folder: %v", err)
	}
}

func TestRendersConcurrently(t *testing.T) {
	parsed, err := Parse("{% set l = [] %}{% set _ = l.append(n) %}{% set _ = shared.extend(l) %}{{ shared | join | " +
		"regex_replace('^a', '') }}")
	if err != nil {
		t.Fatal(err)
	}
	shared := append(make([]any, 0, 8), "a")
	var wg sync.WaitGroup
	for n := range int64(50) {
		wg.Go(func() {
			if result, err := parsed.Render(Env{Vars: variables{"n": n, "shared": shared}}); err != nil || result.Value != fmt.Sprint(n) {
				t.Errorf("got %v (error: %v), want %d", result.Value, err, n)
			}
		})
	}
	wg.Wait()
}

func BenchmarkRender(b *testing.B) {
	vars := variables{"repo": "registry.example.com", "subnets": "10.233.0.0/18,fd00::/116"}
	for name, text := range map[string]string{
		"text":   "{{ repo }}/pause:{{ tag | default('3.10') }}",
		"ipaddr": "{{ subnets.split(',') | first | ipaddr('net') | ipaddr(1) | ipaddr('address') }}",
	} {
		parsed, err := Parse(text)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := parsed.Render(Env{Vars: vars}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
