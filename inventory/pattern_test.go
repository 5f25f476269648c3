package inventory

import (
	"strings"
	"testing"
)

const patternHosts = "[etcd]\ncp[1:3]\n[web]\nweb1.example.com\ncp3\n2001:db8::1\n[empty]\n[site:children]\nweb\netcd\n"

func TestMatch(t *testing.T) {
	inv := tree{
		"hosts":     patternHosts,
		"some.txt":  "\ufeffcp2\r\n\r\n# spare\r\nweb\r\n!cp3\r\n",
		"empty.txt": "\n",
	}.mustLoad(t, Options{})
	for pattern, want := range map[string]string{
		"all":              "web1.example.com cp3 2001:db8::1 cp1 cp2",
		"cp2, cp1,cp2":     "cp2 cp1",
		"cp2:cp1":          "cp2 cp1",
		"etcd:&web":        "cp3",
		"!web:etcd":        "cp1 cp2",
		"!etcd":            "web1.example.com 2001:db8::1",
		"cp1,empty":        "cp1",
		"*.example.com":    "web1.example.com",
		"c?[!2]*":          "cp1 cp3",
		`~(cp|xx)[12]$`:    "cp1 cp2",
		"etcd[0]":          "cp1",
		"etcd[-1]":         "cp3",
		"etcd[1:]":         "cp2 cp3",
		"etcd[0:1]:!cp1":   "cp2",
		"etcd[1:99]":       "cp2 cp3",
		"2001:db8::1":      "2001:db8::1",
		"@some.txt":        "cp2 web1.example.com 2001:db8::1",
		"@some.txt,&etcd,": "cp2",
	} {
		if got, err := inv.Match(pattern); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Match(%q) = %q, %v; want %s", pattern, got, err, want)
		}
	}
	for pattern, want := range map[string]string{
		"":           "empty",
		"@empty.txt": "empty",
		"@none":      "none: no such file",
		"empty":      `"empty" matches no host`,
		"etcd:!site": "matches no host",
		"all:!ectd":  `"ectd" matches no host or group; did you mean "etcd"?`,
		"cp1,web1":   `did you mean "web1.example.com"?`,
		"~example":   "matches no host or group",
		"etcd[3]":    `"etcd" has 3, counted from 0`,
		"~cp(":       "not a valid pattern",
		"!":          "matches no host",
	} {
		if got, err := inv.Match(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Match(%q) = %q, %v; want the error %s", pattern, got, err, want)
		}
	}
}
