package action

import (
	"context"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
)

// OpenFirewall notes the rules once they are in force. Until then the note is empty, which tells an uninstall to look for some.
type OpenFirewall struct {
	Host  string
	Rules rke2.Firewall
}

func (o OpenFirewall) Run(ctx context.Context, env *Env, _ Reporter) error {
	note := func(text string) string { return remote.WriteFileScript(record.FirewallPath, 0o600, []byte(text)) }
	return env.do(ctx, o.Host, slowScriptTimeout, "set -e\n"+note("")+firewallScript(o.Rules)+note(o.Rules.String()))
}

func firewallScript(f rke2.Firewall) string {
	profiles, rules := f.UFW()
	policy, zone := f.Firewalld()
	return "(" + script("firewall", shell.Vars{
		"root": "", "note": record.FirewallPath, "profiles": profiles, "rules": rules, "policy": policy, "zone": zone,
	}) + ")\n"
}
