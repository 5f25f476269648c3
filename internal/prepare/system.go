package prepare

import (
	"fmt"
	"path"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

func (n *Needs) system(node *spec.Node) {
	p := node.Preparation
	if p.Hostname != "" {
		const live = "/proc/sys/kernel/hostname"
		n.add(Setting{
			Name:  "set the host name to " + p.Hostname,
			Reads: []string{live},
			Holds: func(files map[string]string) bool { return files[live] == p.Hostname+"\n" },
			Apply: script("hostname", shell.Vars{"root": "", "name": p.Hostname}),
		})
	}
	if p.SELinux != "" {
		n.add(selinux(p.SELinux))
	}
	if p.StopFapolicyd {
		n.add(Setting{
			Name:  "stop and disable fapolicyd",
			Check: "[ ! -d /etc/fapolicyd ] || ! { systemctl is-active --quiet fapolicyd || systemctl is-enabled --quiet fapolicyd; }",
			Apply: "systemctl disable --quiet --now fapolicyd",
		})
	}
	if p.EtcdAccount {
		n.add(Setting{
			Name:  "create the user and group etcd",
			Check: "grep -q ^etcd: /etc/passwd && grep -q ^etcd: /etc/group",
			Apply: script("etcd-account", shell.Vars{"root": ""}),
		})
	}
	for _, dir := range p.Directories {
		n.add(Setting{
			Name:  "create " + dir,
			Check: "[ -d " + shell.Quote(dir) + " ]",
			Apply: "mkdir -p -m 700 " + shell.Quote(dir),
		})
	}
	for _, file := range p.RequiredFiles {
		n.add(Setting{Name: "put " + file + " on the host: the inventory names it", Check: "[ -e " + shell.Quote(file) + " ]"})
	}
	// Links follow what RKE2 rewrites at each start. A file already there is the operator's, and stays.
	if p.KubectlDir != "" {
		n.add(link(path.Join(p.KubectlDir, "kubectl"), rke2.DataDir(node.DataDir).Kubectl()))
	}
	if p.RootKubeconfig {
		n.add(link("/root/.kube/config", rke2.KubeconfigPath))
	}
}

// privateFolders goes ahead of drover's files in these folders: RKE2 closes them only where it makes them itself,
// and writes the registries' passwords below them in files that anyone may read.
func (n *Needs) privateFolders(node *spec.Node) {
	data := rke2.DataDir(node.DataDir)
	folders := []string{data.Join("agent")}
	if node.Role.Server() {
		folders = append(folders, data.Join("server"))
	}
	n.add(Setting{
		Name:    "close RKE2's folders to other users",
		Private: folders,
		Apply:   fmt.Sprintf("mkdir -p %[1]s && chmod o= %[1]s", shell.Join(folders)),
	})
}

// roleGuard is for a host that joins. A member gets the same file among its safeguards.
func (n *Needs) roleGuard(role rke2.Role) {
	guard, own := role.RoleGuard(), rke2.RoleGuardPath(role.Unit())
	n.add(Setting{
		Name: "keep " + role.OtherUnit() + " from being started", BeforeJoin: true,
		Reads: []string{guard.Path, own},
		Holds: func(files map[string]string) bool {
			return files[guard.Path] == string(guard.Content) && files[own] == ""
		},
		Apply: remote.WriteFileScript(guard.Path, guard.Mode, guard.Content) +
			script("role-guard", shell.Vars{"own": role.Unit(), "other": role.OtherUnit(), "own_guard": own}),
	})
}

// link is a convenience, so it gives way where the folder is read-only.
func link(name, target string) Setting {
	quoted, dir := shell.Quote(name), shell.Quote(path.Dir(name))
	return Setting{
		Name:  "link " + name + " to " + target,
		Check: fmt.Sprintf("[ -L %[1]s ] || [ -e %[1]s ] || { [ -d %[2]s ] && [ ! -w %[2]s ]; }", quoted, dir),
		Apply: fmt.Sprintf("mkdir -p %s; [ -L %[2]s ] || [ -e %[2]s ] || ln -s %[3]s %[2]s", dir, quoted, shell.Quote(target)),
	}
}

// selinux sets the state for the next boot and, where the kernel allows it, at once.
func selinux(state string) Setting {
	const config, live = "/etc/selinux/config", "/sys/fs/selinux/enforce"
	enforce := "0"
	if state == "enforcing" {
		enforce = "1"
	}
	line := shell.Quote("SELINUX=" + state)
	return Setting{
		Name: "make SELinux " + state,
		Check: fmt.Sprintf(`[ ! -f %[1]s ] || { grep -qx %[2]s %[1]s && { [ ! -f %[3]s ] || [ "$(cat %[3]s)" = %[4]s ]; }; }`,
			config, line, live, enforce),
		Apply: fmt.Sprintf("sed -i --follow-symlinks %s %s; if [ -f %s ]; then setenforce %s; fi",
			shell.Quote("s/^SELINUX=.*/SELINUX="+state+"/"), config, live, enforce),
	}
}

// helm installs the helm client, once its archive's sum is right. URLs may hold a password, so curl gets them on stdin.
func (n *Needs) helm(node *spec.Node) {
	client := node.Preparation.Helm
	if client == nil {
		return
	}
	config := ""
	if node.Proxy.HTTPS != "" {
		config = remote.CurlOption("proxy", node.Proxy.HTTPS) + "\n" + remote.CurlOption("noproxy", strings.Join(node.Proxy.NoProxy, ",")) + "\n"
	}
	target := path.Join(client.Dir, "helm")
	n.add(Setting{
		Name:  "install helm " + client.Version,
		Check: fmt.Sprintf(`[ "$(%s version --template '{{.Version}}')" = %s ]`, shell.Quote(target), shell.Quote(client.Version)),
		Apply: script("helm", shell.Vars{
			"target": target, "sum": client.SHA256, "any_arch": spec.HelmArch,
			"archive_request": config + remote.CurlOption("url", client.URL),
			"sum_request":     config + remote.CurlOption("url", client.URL+".sha256sum"),
		}),
	})
}
