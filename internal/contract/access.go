package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/shlex"
	"github.com/drover-rke2/drover/internal/spec"
)

// readAccess reads how to log in to a host. Among spellings of one setting, the one that Ansible prefers comes first.
func (r *reader) readAccess() spec.Access {
	first := func(names ...string) string { return r.Text(r.firstGiven(names...)) }
	access := spec.Access{
		Local:          r.Text("ansible_connection") == "local",
		Address:        cmp.Or(first("ansible_ssh_host", "ansible_host"), r.host),
		Port:           r.port(r.firstGiven("ansible_ssh_port", "ansible_port")),
		User:           first("ansible_ssh_user", "ansible_user"),
		KeyFile:        r.localPath(r.firstGiven("ansible_ssh_private_key_file", "ansible_private_key_file")),
		Password:       first("ansible_ssh_password", "ansible_ssh_pass", "ansible_password"),
		BecomePassword: first("ansible_sudo_pass", "ansible_become_pass", "ansible_become_password"),
	}
	for _, name := range []string{"ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"} {
		args, err := shlex.Split(r.Text(name))
		if err != nil {
			r.refuse(name, "%v", err).blocksAccess()
		}
		access.SSHArgs = append(access.SSHArgs, args...)
	}
	if name := r.firstGiven("ansible_ssh_host_key_checking", "ansible_host_key_checking"); r.given(name) {
		access.HostKeyChecking = new(r.On(name))
	}
	for _, name := range []string{"ansible_ssh_host", "ansible_host"} {
		if r.get(name).unknown {
			r.refuse(name, "draws on facts, which drover can only gather once it knows this address").blocksAccess()
		}
	}
	return access
}

func (r *reader) port(name string) int {
	port := r.number(name)
	if r.given(name) && !isPort(port) {
		r.refuse(name, "%d is not a port", port).access = strings.HasPrefix(name, "ansible_")
	}
	return port
}

func isPort(n int) bool { return n >= 1 && n <= 65535 }

// readBastion returns the jump host's name and access: a host named bastion, or else the first of that group.
func (t *translator) readBastion() (string, *spec.Access) {
	hosts := t.source.Hosts(groupBastion)
	if slices.Contains(t.source.Hosts("all"), groupBastion) {
		hosts = []string{groupBastion}
	}
	if len(hosts) == 0 {
		return "", nil
	}
	access := (&reader{t: t, host: hosts[0]}).readAccess()
	return hosts[0], &access
}
