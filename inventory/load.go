package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/inventory/sops"
)

// alwaysIgnored matches the names that Ansible skips in a source that is a folder.
const alwaysIgnored = `^\.|^(host_vars|group_vars|vars_plugins)$|~$|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry)$`

// Load reads an inventory. Its error is a *multierror.Error that holds an *Error for every fault found.
func Load(options Options) (*Inventory, error) {
	ignored, err := regexp.Compile(strings.Join(append([]string{alwaysIgnored}, options.Ignore...), "|"))
	if err != nil {
		return nil, multierror.Append(nil, Origin{}.errorf("the patterns of names to ignore: %w", err))
	}
	l := newLoader(options, ignored)
	return l.finish(l.readSources(options.Sources), options)
}

func newLoader(options Options, ignored *regexp.Regexp) *loader {
	inv := &Inventory{hosts: map[string]*host{}, groups: map[string]*group{}, playbookDir: options.PlaybookDir}
	inv.keys = keys{options.VaultPasswords, cmp.Or(options.SOPS, &sops.Program{}), options.OnVaultFile}
	l := &loader{inv: inv, ignored: ignored}
	l.addChild(l.group(groupAll, Origin{}), l.group(groupUngrouped, Origin{}), Origin{})
	return l
}

// finish arranges what the sources held, and adds the variables of -e and of the folders.
func (l *loader) finish(folders []string, options Options) (*Inventory, error) {
	inv := l.inv
	inv.folders, l.source = pick.Map(folders, absolute), ""
	for _, argument := range options.ExtraVars {
		inv.extra.add(l.extraVariables(argument)...)
	}
	before := len(l.errs)
	if l.arrangeGroups(); l.aborted || len(l.errs) > before {
		return nil, l.err()
	}
	l.settleUngrouped()
	for _, derived := range options.Derived {
		l.derive(derived)
	}
	if dir := options.PlaybookDir; dir != "" && !slices.ContainsFunc(folders, func(known string) bool {
		return absolute(known) == absolute(dir)
	}) {
		folders = append(folders, dir)
	}
	profiles := l.assignProfiles()
	l.readVarsFolders(folders, options.KnownGroups)
	if len(l.errs) > 0 {
		return nil, l.err()
	}
	for _, p := range profiles {
		p.stack()
	}
	l.warnOfNames(options.KnownGroups)
	if len(inv.hosts) == 0 {
		l.warn(Origin{File: options.Sources[0]}, "the inventory has no hosts")
	}

	folders = append(folders, ".")
	inv.dir = absolute(folders[0])
	return inv, nil
}

// loader builds an Inventory, and collects faults instead of stopping at the first.
type loader struct {
	inv     *Inventory
	ignored *regexp.Regexp
	// source is the absolute path of the hosts file being read.
	source string
	links  int
	errs   []error
	// aborted says that a limit was passed, and nothing more is to be read.
	aborted bool
}

func (l *loader) fail(err error) {
	if len(l.errs) == maxErrors {
		l.abort(Origin{}.errorf("stopped after %d errors", maxErrors))
	} else if !l.aborted {
		l.errs = append(l.errs, err)
	}
}

func (l *loader) abort(err error) {
	if !l.aborted {
		l.errs, l.aborted = append(l.errs, err), true
	}
}

func (l *loader) err() error { return multierror.Append(nil, l.errs...).ErrorOrNil() }

func (l *loader) warn(at Origin, format string, args ...any) {
	if len(l.inv.warnings) < maxErrors {
		l.inv.warnings = append(l.inv.warnings, Warning{at, fmt.Sprintf(format, args...)})
	}
}

// readSources returns the folders in which group_vars and host_vars are looked for.
func (l *loader) readSources(sources []string) (folders []string) {
	if len(sources) == 0 {
		l.fail(Origin{}.errorf("no inventory source was given"))
	}
	var bare []string
	for _, source := range sources {
		info, err := os.Stat(source)
		if err != nil && strings.Contains(source, ",") {
			l.readHostList(source)
			continue
		}
		if err != nil {
			l.fail(fileError(source, err))
			continue
		}
		folder := filepath.Clean(source)
		if !info.IsDir() {
			folder = filepath.Dir(source)
			l.readSource(source)
		} else if l.readSourceFolder(source, []fs.FileInfo{info}) == 0 {
			bare = append(bare, source)
		}
		// A folder that comes twice is read once, in its last place, which gives the same values.
		folders = slices.DeleteFunc(folders, func(known string) bool { return absolute(known) == absolute(folder) })
		folders = append(folders, folder)
	}
	for _, source := range bare {
		// Beside another source, a folder may hold only variables.
		if len(bare) == len(sources) || !exists(filepath.Join(source, "group_vars")) && !exists(filepath.Join(source, "host_vars")) {
			l.fail(Origin{File: source}.errorf("the folder holds no hosts file"))
		}
	}
	return folders
}

func (l *loader) readSourceFolder(folder string, above []fs.FileInfo) (files int) {
	for _, name := range l.listFolder(folder) {
		if l.ignored.MatchString(name) || l.aborted {
			continue
		}
		path := filepath.Join(folder, name)
		switch info := l.stat(path, above); {
		case info == nil:
		case info.IsDir():
			files += l.readSourceFolder(path, append(above, info))
		default:
			files++
			l.readSource(path)
		}
	}
	return files
}

func (l *loader) readHostList(list string) {
	if paths := strings.Split(list, ","); !slices.ContainsFunc(paths, func(path string) bool { return !exists(path) }) {
		l.fail(Origin{File: list}.errorf("with a comma, this is a list of hosts, and not of paths\nWrite -i %s.", strings.Join(paths, " -i ")))
		return
	}
	l.source = ""
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			name, port, _ := splitAddress(item)
			l.addHost(l.inv.groups[groupUngrouped], name, port, Origin{File: "-i"})
		}
	}
}

var yamlOpening = regexp.MustCompile(`^(---|%YAML|\{|- |("[^"]*"|'[^']*'|[^\s=\[]+)\s*:(\s|$))`)

func (l *loader) readSource(path string) {
	l.source = absolute(path)
	if IsProgram(path) {
		l.readScript(path)
		return
	}
	f := l.readFile(path)
	if f == nil {
		return
	}
	extension, opening := filepath.Ext(path), firstStatement(f.text)
	switch {
	case f.locked != nil:
		l.fail(f.locked)
	case strings.HasPrefix(f.text, "#!/") && !yamlOpening.MatchString(opening) && !strings.HasPrefix(opening, "["):
		l.fail(f.at(1).errorf("this is a script, but it is not executable\nRun chmod +x on it, or move it out of the inventory."))
	case strings.HasPrefix(opening, "```"):
		l.fail(f.at(1).errorf("the file starts with a Markdown fence; remove the lines with ```"))
	case extension == ".toml":
		l.fail(f.at(1).errorf("TOML inventories are not supported\n%s", saveListingHint))
	case strings.HasPrefix(opening, "{"), hasVarsExtension(strings.ToLower(path)) && yamlOpening.MatchString(opening):
		l.readStructuredSource(f)
	case yamlOpening.MatchString(opening) && !strings.Contains(opening, "::"):
		l.fail(f.at(1).errorf("this looks like YAML, but a file named *%s is read as INI\nRename it to end in .yml.", extension))
	default:
		l.readINI(f)
	}
}

// firstStatement returns the first line that is neither blank nor a comment.
func firstStatement(text string) string {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); !isBlankOrComment(line) {
			return line[:min(len(line), maxNameLength)]
		}
	}
	return ""
}

func (l *loader) listFolder(folder string) []string {
	entries, err := os.ReadDir(folder)
	if err != nil {
		l.fail(fileError(folder, err))
	}
	return pick.Map(entries, fs.DirEntry.Name)
}

// stat follows links. It returns nil for what cannot be read, and for what is neither a file nor a folder.
func (l *loader) stat(path string, above []fs.FileInfo) fs.FileInfo {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		l.warn(Origin{File: path}, "skipped: the link leads nowhere")
	case err != nil:
		l.fail(fileError(path, err))
	case slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }):
		l.fail(Origin{File: path}.errorf("the link leads back to a folder that holds it"))
	case info.IsDir() || info.Mode().IsRegular():
		return info
	}
	return nil
}

func fileError(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return &Error{Origin{File: path}, err}
}

// quote shows a piece of the user's text in a message, shortened.
func quote(text string) string {
	const most = 60
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return strconv.Quote(text)
}
