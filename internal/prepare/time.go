package prepare

import (
	"cmp"
	"strings"

	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

func (n *Needs) time(sync *spec.TimeSync, proxy spec.Proxy) {
	if sync == nil {
		return
	}
	// ntpd steps the clock by itself when it starts.
	pkg, daemon, step := cmp.Or(sync.Package, "chrony"), "ntpd", ""
	units, configs := "ntpsec ntp ntpd", []string{"/etc/ntpsec/ntp.conf", "/etc/ntp.conf"}
	if pkg == "chrony" {
		daemon, units, configs = "chronyd", "chrony chronyd", []string{"/etc/chrony/chrony.conf", "/etc/chrony.conf"}
		if sync.StepNow {
			step = "yes"
		}
	}
	n.add(installing(proxy, "command -v "+daemon, pkg))

	service := script("time-service", shell.Vars{"time_units": units, "time_configs": configs})
	start := func(servers string) string {
		return script("time-start", shell.Vars{"time_units": units, "time_configs": configs, "servers": servers, "step": step})
	}
	if len(sync.Servers) > 0 {
		servers := "server " + strings.Join(sync.Servers, "\nserver ")
		n.add(Setting{
			Name:  "point " + pkg + " at " + strings.Join(sync.Servers, ", "),
			Check: service + `[ "$(grep -sE '^(server|pool) ' "$(time_config)")" = ` + shell.Quote(servers) + " ]",
			Apply: start(servers),
		})
	}
	n.add(Setting{Name: "start " + pkg, Check: service + `systemctl is-active --quiet "$(time_unit)"`, Apply: start("")})

	if sync.Timezone != "" {
		zone := "/usr/share/zoneinfo/" + sync.Timezone
		n.add(Setting{
			Name:  "set the time zone to " + sync.Timezone,
			Check: "[ /etc/localtime -ef " + shell.Quote(zone) + " ]",
			Apply: script("time-zone", shell.Vars{"root": "", "zone": zone}),
		})
	}
}
