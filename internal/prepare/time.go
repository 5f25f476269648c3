package prepare

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/spec"
)

// timeService says what distributions call one time service's parts.
type timeService struct {
	daemon, units, configs, step string
}

var (
	chrony = timeService{"chronyd", "chrony chronyd", "/etc/chrony/chrony.conf /etc/chrony.conf", "chronyc makestep >/dev/null"}
	// ntpd steps the clock by itself when it starts, which Apply makes it do.
	ntpd = timeService{"ntpd", "ntpsec ntp ntpd", "/etc/ntpsec/ntp.conf /etc/ntp.conf", ":"}
)

func (n *Needs) time(sync *spec.TimeSync, proxy spec.Proxy) {
	if sync == nil {
		return
	}
	pkg, service := cmp.Or(sync.Package, "chrony"), ntpd
	if pkg == "chrony" {
		service = chrony
	}
	if !sync.StepNow {
		service.step = ":"
	}
	n.add(Setting{Name: "install " + pkg, Check: "command -v " + service.daemon, Apply: installPackages(proxy, pkg)})

	// An alias of a unit cannot be enabled, so ask for the real name.
	unit := fmt.Sprintf(`"$(for u in %s; do if systemctl cat "$u" >/dev/null 2>&1; then systemctl show -p Id --value "$u"; break; fi; done)"`, service.units)
	config := fmt.Sprintf(`"$(ls %s 2>/dev/null | sed -n '$p')"`, service.configs)
	restart := fmt.Sprintf("systemctl enable --quiet %[1]s\nsystemctl restart %[1]s\n%[2]s", unit, service.step)
	if len(sync.Servers) > 0 {
		servers := remote.Quote("server " + strings.Join(sync.Servers, "\nserver "))
		n.add(Setting{
			Name:  "point " + pkg + " at " + strings.Join(sync.Servers, ", "),
			Check: fmt.Sprintf(`[ "$(grep -sE '^(server|pool) ' %s)" = %s ]`, config, servers),
			Apply: fmt.Sprintf(`sed -E -i --follow-symlinks 's/^(server|pool) /# Replaced by drover: &/' %[1]s
printf '%%s\n' %[2]s >>%[1]s
%[3]s`, config, servers, restart),
		})
	}
	n.add(Setting{Name: "start " + pkg, Check: "systemctl is-active --quiet " + unit, Apply: restart})

	if sync.Timezone != "" {
		zone := remote.Quote("/usr/share/zoneinfo/" + sync.Timezone)
		n.add(Setting{
			Name:  "set the time zone to " + sync.Timezone,
			Check: fmt.Sprintf(`[ /etc/localtime -ef %s ]`, zone),
			Apply: fmt.Sprintf(`if [ ! -f %[1]s ]; then echo "no such time zone: "%[1]s >&2; exit 1; fi
ln -sfn %[1]s /etc/localtime`, zone),
		})
	}
}
