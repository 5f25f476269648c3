package observe

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell"
	"github.com/drover-rke2/drover/internal/spec"
)

const (
	bootIDPath = "/proc/sys/kernel/random/boot_id"
	// largestDiffed bounds the files that are read in order to be shown.
	largestDiffed = 256 << 10
)

// SiteFile is what a host has at a path that is, or was, in rke2_files.
type SiteFile struct {
	// SHA256 is empty if there is no such file. Owner and Group each have the name and the number.
	SHA256       string
	Size         int64
	Mode         uint32
	Owner, Group []string
	// Folder says that no file can go there.
	Folder bool
	// Managed says that drover has taken the path, and Written that it has finished a write, with Flags.
	Managed, Written bool
	Flags            SiteFlags
	// OriginalSize is negative unless drover has replaced a file.
	OriginalSize int64
}

// SiteFlags keep what a removal needs to know once the inventory has forgotten the file.
type SiteFlags string

func FlagsOf(file spec.SiteFile) (flags SiteFlags) {
	for i, set := range []bool{file.Restart, file.Secret, file.Trusted} {
		flags += SiteFlags(map[bool]string{false: "-", true: "rst"[i : i+1]}[set])
	}
	return flags
}

// File is one of that path, with those flags.
func (f SiteFlags) File(dest string) spec.SiteFile {
	has := func(flag string) bool { return strings.Contains(string(f), flag) }
	return spec.SiteFile{Dest: dest, Restart: has("r"), Secret: has("s"), Trusted: has("t")}
}

// OriginalPath is where a host keeps the file that drover has replaced.
func OriginalPath(dest string) string {
	return path.Join(record.SiteFilesDir, record.SiteFileID(dest), "original")
}

// sitePaths are the small files that say which of the site's work is done.
func sitePaths(site spec.Site) []string {
	paths := []string{record.AfterReadyPath, bootIDPath}
	for _, hook := range site.HooksAt(spec.Prepare) {
		paths = append(paths, record.PreparedPath(hook.Name))
	}
	if site.Firewall {
		paths = append(paths, record.FirewallPath, rke2.UFWRulesPath, rke2.FirewalldPolicyPath)
	}
	return paths
}

func parseSite(host *Host, _ query, text string) error {
	for line := range strings.Lines(text) {
		f := strings.SplitN(strings.TrimSuffix(line, "\n"), "|", 12)
		if len(f) < 12 {
			continue
		}
		if host.Site == nil {
			host.Site = map[string]SiteFile{}
		}
		mode, _ := strconv.ParseUint(f[1], 8, 32) // 0 without a file
		host.Site[f[11]] = SiteFile{
			Size: int64(number(f[0])), Mode: uint32(mode), Owner: f[2:4], Group: f[4:6], Folder: f[6] == "directory", SHA256: f[7],
			Managed: f[8] != "", Written: f[9] != "", Flags: SiteFlags(f[9]), OriginalSize: int64(number(f[10])),
		}
	}
	return nil
}

// toDiff lists the files whose content a plan would show. It is empty where all is as wanted, so that costs no second probe.
func (h *Host) toDiff(site spec.Site) (paths []string) {
	for dest, have := range h.Site {
		i := slices.IndexFunc(site.Files, func(file spec.SiteFile) bool { return file.Dest == dest })
		if have.SHA256 != "" && have.Size <= largestDiffed && (i < 0 || site.Files[i].Source == "" && site.Files[i].SHA256 != have.SHA256) {
			paths = append(paths, dest)
		}
		if i < 0 && have.OriginalSize >= 0 && have.OriginalSize <= largestDiffed {
			paths = append(paths, OriginalPath(dest))
		}
	}
	return paths
}

// BootID changes at each boot.
func (h *Host) BootID() string { return h.value(bootIDPath) }

// AfterReady names the operation whose after_ready hooks are pending, or nothing.
func (h *Host) AfterReady() string { return h.value(record.AfterReadyPath) }

// ReadBootID is BootID as of now.
func ReadBootID(ctx context.Context, host Runner) (string, error) {
	id, err := readOnly(host).ask(ctx, "file", bootIDPath)
	return strings.TrimSpace(string(id)), err
}

// RebootReason says why a host asks for a reboot, or nothing.
func RebootReason(ctx context.Context, host Runner) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reason, err := readOnly(host)(ctx, "reboot-required", shell.Vars{"root": ""})
	return strings.TrimSpace(string(reason)), err
}
