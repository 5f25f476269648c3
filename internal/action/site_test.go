package action

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

func siteFile(dest, content string) SiteChange {
	return SiteChange{File: spec.SiteFile{
		Dest: dest, Content: []byte(content), Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))),
		Mode: 0o640, Owner: fmt.Sprint(os.Getuid()), Group: fmt.Sprint(os.Getgid()),
	}}
}

func TestSiteFilesKeepTheOriginalHoweverOftenTheyRun(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("a1")
		h.Write("/etc/old", "original")
		for _, content := range []string{"first", "second", "second"} {
			w.OK(WriteSiteFiles{Host: "a1", Changes: []SiteChange{siteFile("/etc/old", content), siteFile("/etc/it's new", content)}})
		}
		w.Equal(h.Read("/etc/old")+h.Read("/etc/it's new")+h.Mode("/etc/old"), "secondsecond640")

		changed := siteFile("/etc/old", "third")
		changed.File.Content = []byte("other")
		w.Fails(WriteSiteFiles{Host: "a1", Changes: []SiteChange{changed}}, "has changed since the plan")

		removal := WriteSiteFiles{Host: "a1", Changes: []SiteChange{
			{File: spec.SiteFile{Dest: "/etc/old"}, Remove: true}, {File: spec.SiteFile{Dest: "/etc/it's new"}, Remove: true},
		}}
		w.OK(removal)
		w.OK(removal)
		w.Equal(h.Files("/etc")+h.Files(record.SiteDir)+" "+h.Read("/etc/old")+h.Mode("/etc/old"), "/etc/old original755")
	})
}

func TestSiteFilesOnTrialGoBack(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("a1")
		h.Write("/etc/left", "original")
		w.OK(WriteSiteFiles{Host: "a1", Changes: []SiteChange{siteFile("/etc/changed", "good"), siteFile("/etc/left", "ours")}})
		before := h.Files("/")
		for _, typo := range []string{"bad", "worse"} {
			w.OK(WriteSiteFiles{Host: "a1", OnTrial: true, Changes: []SiteChange{
				siteFile("/etc/changed", typo), siteFile("/etc/new", typo), {File: spec.SiteFile{Dest: "/etc/left"}, Remove: true},
			}})
		}
		w.OK(Sequence{RollBackSite("a1"), EndSiteTrial("a1")})
		w.Equal(h.Files("/")+h.Read("/etc/changed")+h.Read("/etc/left"), before+"goodours")
	})
}

func TestRunHook(t *testing.T) {
	w := newWorld(t) // a local hook's deadline needs the real clock
	w.host("a1")
	for _, dir := range []string{"", t.TempDir()} {
		hook := func(text string, timeout time.Duration) RunHook {
			return RunHook{
				"a1", spec.Hook{Interpreter: []string{"/bin/sh", "-e"}, Text: text, LocalDir: dir, Timeout: timeout}, []string{"WHO=a $1"},
			}
		}
		w.OK(hook(`[ "$WHO" = 'a $1' ]`, time.Minute))
		w.Fails(hook("echo said; echo warned >&2; false; echo never", time.Minute), "exit status 1", "said\n  warned")
		w.Fails(hook("sleep 600", 50*time.Millisecond))
	}
}

func TestOpenFirewall(t *testing.T) {
	inWorld(t, func(w *world) {
		h := w.host("s1")
		open := OpenFirewall{"s1", rke2.Firewall{Ranges: []netip.Prefix{netip.MustParsePrefix("10.42.0.0/16")}, Openings: []rke2.Opening{
			{Name: "public", Ports: []rke2.Port{rke2.TCP(6443)}},
			{Name: "nodes", Ports: []rke2.Port{rke2.UDP(8472)}, From: []netip.Addr{netip.MustParseAddr("192.0.2.1")}},
		}}}
		h.Fake("firewall-cmd", "")
		h.Fake("ufw",
			`[ "$1" != show ] || printf 'ufw %s\n' 'allow 22/tcp' 'allow drover-public' 'allow from 192.0.2.9 to any app drover-nodes' `+
				`"route allow to 10.1.0.0/16 comment 'drover'"`)
		w.OK(open)
		calls := h.Calls()
		w.Has(calls, "ufw allow from 192.0.2.1 to any app drover-nodes", "ufw route allow to 10.42.0.0/16 comment drover",
			"ufw delete allow from 192.0.2.9", "ufw route delete allow to 10.1.0.0/16", "--reload")
		w.Lacks(calls, "22/tcp", "allow drover-public")
		w.Has(h.Read(rke2.FirewalldPolicyPath), `<port port="6443" protocol="tcp"/>`, `"192.0.2.1"/><port port="8472" protocol="udp"/><accept/>`)
		w.Equal(h.Read(record.FirewallPath), open.Rules)
	})
}
