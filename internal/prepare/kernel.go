package prepare

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	modulesPath = "/etc/modules-load.d/drover.conf"
	// sysctlPath sorts after 99-sysctl.conf, so its values win at boot.
	sysctlPath = "/etc/sysctl.d/99-zz-drover.conf"
	// sysctlMinimumPath sorts early, so a higher value of the host's own wins.
	sysctlMinimumPath = "/etc/sysctl.d/01-drover-minimum.conf"

	fstabSwapLine = `^[[:blank:]]*[^#[:space:]]+[[:blank:]]+[^[:space:]]+[[:blank:]]+swap([[:blank:]]|$)`
)

var fstabSwap = regexp.MustCompile("(?m)" + fstabSwapLine)

func (n *Needs) swap(p spec.Preparation) {
	if !p.DisableSwap {
		return
	}
	n.add(Setting{
		Name:  "turn swap off, now and at boot",
		Reads: []string{"/proc/swaps", "/etc/fstab"},
		Holds: func(files map[string]string) bool {
			return !strings.Contains(files["/proc/swaps"], "\n/") && !fstabSwap.MatchString(files["/etc/fstab"])
		},
		Apply: script("swap", shell.Vars{"fstab": "/etc/fstab", "swap_line": fstabSwapLine}),
	})
}

func (n *Needs) modules(p spec.Preparation) {
	if len(p.Modules) == 0 {
		return
	}
	n.write(modulesPath, strings.Join(p.Modules, "\n")+"\n")
	for _, module := range p.Modules {
		loaded := strings.ReplaceAll(module, "-", "_")
		// A module built into the kernel is in /sys/module only if it has parameters.
		builtIn := "/" + strings.ReplaceAll(regexp.QuoteMeta(loaded), "_", "[-_]") + `\.ko`
		n.add(Setting{
			Name: "load module " + module,
			Check: fmt.Sprintf(`[ -d %s ] || grep -qsE %s "/lib/modules/$(uname -r)/modules.builtin"`,
				shell.Quote("/sys/module/"+loaded), shell.Quote(builtIn)),
			Apply: "modprobe -- " + shell.Quote(module),
		})
	}
}

func (n *Needs) sysctls(p spec.Preparation) {
	var exact, minimums strings.Builder
	for _, sysctl := range p.Sysctls {
		file := &exact
		if sysctl.AtLeast {
			file = &minimums
		}
		if p.IgnoreUnknownSysctls {
			file.WriteString("-")
		}
		fmt.Fprintf(file, "%s = %s\n", sysctl.Name, sysctl.Value)
		n.add(sysctlSetting(sysctl, p.IgnoreUnknownSysctls))
	}
	if exact.Len() > 0 {
		n.write(sysctlPath, exact.String())
	}
	if minimums.Len() > 0 {
		n.write(sysctlMinimumPath, minimums.String())
	}
}

func sysctlSetting(sysctl spec.Sysctl, ignoreUnknown bool) Setting {
	path := sysctlFile(sysctl.Name)
	unknown := "echo " + shell.Quote("the kernel has no setting "+sysctl.Name+"; remove it, or set sysctl_ignore_unknown_keys") +
		" >&2; exit 1"
	if ignoreUnknown {
		unknown = ":"
	}
	return Setting{
		Name:  "set " + sysctl.Name + "=" + sysctl.Value,
		Reads: []string{path},
		Holds: func(files map[string]string) bool {
			live, known := files[path]
			if !known {
				return ignoreUnknown
			}
			live = strings.Join(strings.Fields(live), " ")
			if sysctl.AtLeast {
				have, _ := strconv.Atoi(live) // 0 for anything else, which is then set
				want, _ := strconv.Atoi(sysctl.Value)
				return have >= want
			}
			return live == strings.Join(strings.Fields(sysctl.Value), " ")
		},
		Apply: fmt.Sprintf("if [ -e %[1]s ]; then printf '%%s\\n' %[2]s >%[1]s; else %[3]s; fi",
			shell.Quote(path), shell.Quote(sysctl.Value), unknown),
	}
}

var dotsForSlashes = strings.NewReplacer(".", "/", "/", ".")

// sysctlFile follows sysctl.d: if the first separator is a dot, dots and slashes trade places.
func sysctlFile(name string) string {
	if first := strings.IndexAny(name, "./"); first >= 0 && name[first] == '.' {
		name = dotsForSlashes.Replace(name)
	}
	return "/proc/sys/" + name
}
