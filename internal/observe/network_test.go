package observe

import (
	"fmt"
	"testing"
)

func TestParseNetwork(t *testing.T) {
	const addresses = `1: lo    inet 127.0.0.1/8 scope host lo\       valid_lft forever preferred_lft forever
2: e1    inet 10.0.1.2/24 scope global e1\       valid_lft forever preferred_lft forever
3: e0    inet 10.0.0.2/24 scope global e0\       valid_lft forever preferred_lft forever
3: e0    inet6 fd00::7/64 scope global temporary dynamic \       valid_lft 600sec preferred_lft 60sec
3: e0    inet6 fd00::2/64 scope global nodad \       valid_lft forever preferred_lft forever
3: e0    inet6 fe80::4c99:53ff:fea3:7b2a/64 scope link \       valid_lft forever preferred_lft forever
4: tun0    inet 10.8.0.6 peer 10.8.0.5/32 scope global tun0\       valid_lft forever preferred_lft forever
`
	const otherTable = "default via fd00::9 dev e0 table 7 metric 1024 pref medium\n"
	for _, c := range []struct{ what, v4, v6, want string }{
		{"no routes", "", otherTable, "invalid Prefix invalid IP invalid Prefix invalid IP"},
		{"IPv6 alone", "", otherTable + "default via fe80::1 dev e0 proto ra\n", "invalid Prefix invalid IP fd00::2/64 fe80::1"},
		{
			"a source", "default via 10.0.0.1 dev e0 src 10.0.1.2 \ndefault dev tun0 metric 9\n", "",
			"10.0.1.2/24 10.0.0.1 invalid Prefix invalid IP",
		},
		{
			"several next hops",
			"default metric 5 \\\tnexthop via 10.0.0.1 dev e0 weight 1 \\\tnexthop via 10.0.1.1 dev e1 weight 1 \n" +
				"blackhole default metric 100 \n",
			"default metric 9 pref medium\\\tnexthop via fd00::1 dev e0 weight 1 \\\tnexthop via fd00::3 dev e0 weight 1 \n",
			"10.0.0.2/24 10.0.0.1 fd00::2/64 fd00::1",
		},
	} {
		var host Host
		if err := parseNetwork(&host, query{}, c.v4+addresses+c.v6); err != nil {
			t.Fatal(err)
		}
		v4, v6 := host.Facts.DefaultIPv4, host.Facts.DefaultIPv6
		if got := fmt.Sprint(v4.Prefix, v4.Gateway, v6.Prefix, v6.Gateway); got != c.want || len(host.Facts.Addresses) != 5 {
			t.Errorf("%s: got %s of %v, want %s", c.what, got, host.Facts.Addresses, c.want)
		}
	}
}
