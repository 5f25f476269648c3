package jinja

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func endlessly(code string) string {
	return "{% set r = range(3000) | list %}{% for i in r %}{% for j in r %}{% set _ = " + code + " %}{% endfor %}{% endfor %}"
}

const doubledList = "{% set ns = namespace(l=[1]) %}{% for i in range(60) %}{% set ns.l = [ns.l, ns.l] %}{% endfor %}"

var runaways = map[string]struct{ template, refusal string }{
	"source":       {"{{ 1 }}" + strings.Repeat(" ", maxTemplateBytes), "longer than 4 MiB"},
	"tokens":       {strings.Repeat("{{ 1 }}", maxTokens), "tokens"},
	"parentheses":  {"{{ " + strings.Repeat("(", 1000) + strings.Repeat(")", 1000) + " }}", "nested more than"},
	"subscripts":   {"{{ " + strings.Repeat("a[", 1000) + strings.Repeat("]", 1000) + " }}", "nested more than"},
	"blocks":       {strings.Repeat("{% if 1 %}", 1000), "nested more than"},
	"chain":        {"{{ 1" + strings.Repeat("+1", 40_000) + " }}", "chains more than"},
	"macro":        {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nested more than"},
	"cycle":        {"{% set l = [] %}{% set _ = l.append(l) %}{{ l }}", "nested more than"},
	"loops":        {endlessly("1"), "steps"},
	"failures":     {endlessly("1 | nope"), "steps"},
	"addresses":    {endlessly("'8.8.8.8' | ipaddr('public')"), "steps"},
	"range":        {"{{ range(10 ** 12) | list }}", "items"},
	"text":         {"{{ 'a' * 10 ** 12 }}", "16 MiB"},
	"unused text":  {"{{ 1 | default('a' | center(10 ** 12)) }}", "16 MiB"},
	"list":         {"{{ [1] * 10 ** 30 }}", "items"},
	"power":        {"{{ 9 ** (9 ** 9) }}", "bits"},
	"width":        {"{{ '%999999999999d' % 1 }}", "16 MiB"},
	"replace":      {"{{ ('a' * 9999).replace('a', 'b' * 9999) }}", "16 MiB"},
	"product":      {"{{ range(100) | product(repeat=9) }}", "items"},
	"permutations": {"{{ range(20) | permutations }}", "steps"},
	"copies":       {"{{ (['a' * 10 ** 6] * 10 ** 5) | map('upper') }}", "steps"},
	"memory":       {"{% set l = [] %}" + endlessly("l.append(r + r)"), "96 MiB"},
	"doubled text": {"{% set ns = namespace(s='a') %}{% for i in range(60) %}{% set ns.s = ns.s ~ ns.s %}{% endfor %}", "16 MiB"},
	"doubled list": {doubledList + "{{ ns.l }}", "steps"},
	"doubled JSON": {doubledList + "{{ ns.l | to_json }}", "steps"},
	"backtracking": {"{{ ['a' * 50 ~ '!'] | map('regex_search', '^(a+)+$') }}", "takes too long"},
	// These reach the limit of memory or, on a busy machine, that of time.
	"empty groups": {"{{ 'a' is match('((){99999999}){99999999}b') }}", "simplify the pattern"},
	"deep match":   {"{{ ('a' * 500000) is match('(' * 200 ~ 'a' ~ ')' * 200 ~ '*b') }}", "simplify the pattern"},
}

func TestRefusesRunaways(t *testing.T) {
	for _, r := range runaways {
		checkErrors(t, Env{}, map[string]string{r.template: r.refusal})
	}
}

func BenchmarkRefusal(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(runaways)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := render(runaways[name].template, Env{}); err == nil {
					b.Fatal("not refused")
				}
			}
		})
	}
}

func TestLimitsLeaveRoomForLargeClusters(t *testing.T) {
	var names []any
	hostvars := variables{}
	for i := range 5000 {
		name := fmt.Sprintf("node%d.example.com", i)
		names, hostvars[name] = append(names, name), variables{"ip": fmt.Sprintf("10.0.%d.%d", i/256, i%256)}
	}
	checkValues(t, Env{Vars: variables{"hosts": names, "hostvars": hostvars}}, map[string]string{
		"{% set text %}{% for h in (hosts + hosts) | unique | sort if h in hosts %}" +
			"{{ hostvars[h].access_ip | default(hostvars[h].ip) | ipwrap }},{{ h | regex_replace('\\..*', '') }},{% endfor %}{% endset %}" +
			"{{ text.count(',') }}": "10000",
		"{{ hosts | map('extract', hostvars, 'ip') | ipaddr('private') | cidr_merge | length }}": "5",
	})
}
