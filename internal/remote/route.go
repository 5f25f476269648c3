package remote

import (
	"cmp"
	"fmt"
	"strconv"
)

// mostJumps is reached only by settings that send a jump host through itself.
const mostJumps = 10

// route works out how a target is reached. A jump host that comes from ProxyJump gives via as the hop before it.
func (f *Fleet) route(target Target, via *endpoint, depth int) (*endpoint, error) {
	if depth > mostJumps {
		return nil, fmt.Errorf("the jump host %s leads back to itself\nGive it 'ProxyJump none' in ssh_config.", target.Name)
	}
	settings, err := f.config.Resolve(cmp.Or(target.Address, target.Name), arguments(target))
	if err != nil {
		return nil, err
	}
	e := &endpoint{fleet: f, name: target.Name, settings: settings, password: target.Password, via: via}
	switch {
	case via != nil:
	case target.Bastion != nil && !settings.ProxyFromArguments:
		e.via, err = f.jumpHost(*target.Bastion, nil, depth)
	default:
		for _, jump := range settings.Jumps {
			// Like ssh, pass on only -F: other arguments are meant for the host at the end.
			hop := Target{Name: jump.Host, User: jump.User, Port: jump.Port}
			if settings.ConfigFile != "" {
				hop.SSHArgs = []string{"-F", settings.ConfigFile}
			}
			if e.via, err = f.jumpHost(hop, e.via, depth); err != nil {
				break
			}
		}
	}
	return e, err
}

// jumpHost gives all hosts behind a jump host the same endpoint, so that it sees one login whatever their number.
func (f *Fleet) jumpHost(target Target, via *endpoint, depth int) (*endpoint, error) {
	target.Address = cmp.Or(target.Address, target.Name)
	target.Name = "jump host " + cmp.Or(target.Name, target.Address)
	e, err := f.route(target, via, depth+1)
	if err != nil {
		return nil, err
	}
	e.isJump = true
	return f.jumps.get(fmt.Sprintf("%#v %q %p", *e.settings, e.password, e.via), func(string) (*endpoint, error) { return e, nil })
}

// arguments spells a target as Ansible would for ssh, where the first value given for an option wins.
func arguments(target Target) []string {
	var args []string
	if target.Port != 0 {
		args = append(args, "-p", strconv.Itoa(target.Port))
	}
	if target.User != "" {
		args = append(args, "-l", target.User)
	}
	if target.KeyFile != "" {
		args = append(args, "-i", target.KeyFile)
	}
	return append(args, target.SSHArgs...)
}

// prompter is nil where nobody may be asked.
func (e *endpoint) prompter() Prompter {
	if e.settings.BatchMode {
		return nil
	}
	return e.fleet.options.Prompter
}
