package prepare

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/spec"
)

const (
	renewalTimer       = "drover-renew-certificates.timer"
	renewalTimerPath   = "/etc/systemd/system/" + renewalTimer
	renewalServicePath = "/etc/systemd/system/drover-renew-certificates.service"
	renewalLinkPath    = "/etc/systemd/system/timers.target.wants/" + renewalTimer
)

// renewal restarts RKE2 on a schedule, since it renews certificates only at a start.
// etcd runs on through it unless its own certificates are renewed, so the delay keeps the servers apart.
func (n *Needs) renewal(node *spec.Node) {
	calendar := node.Preparation.CertificateRenewal
	if calendar == "" {
		n.add(Setting{
			Name:  "stop the timer that renews certificates",
			Check: "[ ! -L " + renewalLinkPath + " ]",
			Apply: fmt.Sprintf("systemctl stop %s || :; rm -f %s; systemctl daemon-reload", renewalTimer, renewalLinkPath),
		})
		return
	}
	n.write(renewalServicePath, fmt.Sprintf(`[Unit]
Description=Restart RKE2, which renews certificates that are near expiry

[Service]
Type=oneshot
ExecStart=/bin/systemctl --no-block try-restart %s
`, node.Role.Unit()))
	n.write(renewalTimerPath, fmt.Sprintf(`[Timer]
OnCalendar=%s
RandomizedDelaySec=6h

[Install]
WantedBy=timers.target
`, calendar))
	n.add(Setting{
		Name:    "start the timer that renews certificates",
		Check:   "systemctl is-active --quiet " + renewalTimer,
		Apply:   fmt.Sprintf("systemctl enable --quiet %[1]s; systemctl restart %[1]s", renewalTimer),
		Follows: renewalTimerPath,
	})
}
