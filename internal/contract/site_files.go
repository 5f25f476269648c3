package contract

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-rke2/drover/internal/contract/table"
	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/textfile"
	"github.com/drover-rke2/drover/inventory"
	"github.com/drover-rke2/drover/inventory/secrecy"
	"github.com/drover-rke2/drover/inventory/vault"
)

// largestInMemory is the size from which a file is streamed, and is neither a template nor in a vault.
const largestInMemory = 4 << 20

var (
	accountName = regexp.MustCompile(`^[A-Za-z0-9_][-A-Za-z0-9_.]*$`)
	// ownName matches what drover and RKE2 keep in the system's own folders, such as units, programs and settings.
	ownName = regexp.MustCompile(
		`^/(etc/(default|sysconfig|systemd/system|sysctl\.d|modules-load\.d)|(usr/|usr/local/|opt/rke2/)?(bin|lib/systemd/system))/` +
			`(rke2(-server|-agent|-killall|-uninstall)?(\.service|\.sh)?|(.*[-/])?drover[-.].*)$`)
)

func (t *translator) readSiteFiles(r *reader, node *spec.Node) (files []spec.SiteFile) {
	for _, e := range r.entriesOf("rke2_files", "dest", "src", "content", "mode", "owner", "group", "restart") {
		if !e.require("dest") {
			continue
		}
		var file spec.SiteFile
		switch content, given := e.fields["content"]; {
		case given == e.has("src"):
			e.refuse("needs exactly one of src and content")
		case given:
			text, isText := content.(string)
			if !isText {
				e.refuse("content must be a text").instead("Put it in quotes or a block, or use the filter to_json or to_yaml.")
			}
			file = t.inMemory([]byte(text))
		default:
			file = t.readSource(e, "src")
		}
		dest := e.text("dest", table.Text)
		file.Dest, file.Mode, file.Restart = path.Clean(dest), e.mode(file.Secret), e.on("restart")
		file.Owner, file.Group = cmp.Or(e.text("owner", table.Text), "root"), cmp.Or(e.text("group", table.Text), "root")
		switch owner := ownerOf(file.Dest, node); {
		case !path.IsAbs(dest) || strings.HasSuffix(dest, "/") || strings.ContainsFunc(dest, unicode.IsControl):
			e.refuse("dest must be the absolute path of a file")
		case owner != "":
			e.refuse("%s is %s", file.Dest, owner)
		case slices.ContainsFunc(files, func(other spec.SiteFile) bool { return other.Dest == file.Dest }):
			e.refuse("%s is listed twice", file.Dest)
		case slices.ContainsFunc(files, func(other spec.SiteFile) bool { return nested(other.Dest, file.Dest) }):
			e.refuse("%s and an earlier dest cannot both be files, since one lies in the other", file.Dest)
		case !accountName.MatchString(file.Owner) || !accountName.MatchString(file.Group):
			e.refuse("owner and group must each be a name or a number")
		}
		files = append(files, file)
	}
	return files
}

func nested(a, b string) bool { return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b, a+"/") }

// ownerOf says whose a path is, or nothing if it is free. RKE2's configuration folder is where its users keep
// the files that their settings name, so only what RKE2 reads there by itself is taken.
func ownerOf(dest string, node *spec.Node) string {
	within := func(dirs ...string) bool {
		return slices.ContainsFunc(dirs, func(dir string) bool { return nested(dest, dir) })
	}
	switch {
	case within("/proc", "/sys", "/dev"):
		return "the kernel's; see additional_sysctl"
	case within(node.DataDir, rke2.DefaultDataDir, rke2.KubeletDir, rke2.ConfigDropInDir, path.Dir(rke2.NodePasswordPath),
		rke2.ConfigPath, rke2.RegistriesPath, rke2.KubeconfigPath):
		return "RKE2's; its settings and manifests have variables of their own"
	case within(record.Dir) || within(prepare.Paths...) || ownName.MatchString(dest) || dest == rke2.MountsDropInPath ||
		strings.HasPrefix(path.Base(dest), trustedPrefix) ||
		slices.ContainsFunc(node.ExtraFiles, func(f rke2.File) bool { return f.Path == dest }):
		return "drover's or RKE2's to write"
	}
	return ""
}

// mode takes a number only where YAML must have read it as octal.
func (e entry) mode(secret bool) uint32 {
	const advice = `Write it in quotes, as in mode: "0644".`
	switch mode := e.fields["mode"].(type) {
	case nil:
		return map[bool]uint32{false: 0o644, true: 0o600}[secret]
	case int64:
		if mode < 0 || mode > 0o777 || slices.Contains([]int64{400, 440, 444, 500}, mode) {
			e.refuse("mode has been read as the decimal number %d", mode).instead(advice)
		}
		return uint32(mode)
	default:
		bits, err := strconv.ParseUint(strings.TrimPrefix(flagText(mode), "0o"), 8, 12)
		if err != nil {
			e.refuse("mode must be octal").instead(advice)
		}
		return uint32(bits)
	}
}

func (t *translator) inMemory(content []byte) spec.SiteFile {
	file := spec.SiteFile{Content: content, Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256(content))}
	file.Secret = len(secrecy.Anywhere.Find(string(content))) > 0
	for text := range t.secrets {
		file.Secret = file.Secret || bytes.Contains(content, []byte(text))
	}
	return file
}

// readSource reads the file that a key names, for the entry's host.
func (t *translator) readSource(e entry, key string) spec.SiteFile {
	name := e.text(key, table.Text)
	file, err := t.loadSource(e.r, e.variable, name)
	if err == nil && strings.HasSuffix(name, ".j2") {
		file, err = t.renderSource(e, file)
	}
	if err != nil {
		e.refuse("%s %s: %v", key, name, err)
	}
	return file
}

// loadSource reads a file that a variable names once, however many hosts get it.
func (t *translator) loadSource(r *reader, variable, name string) (spec.SiteFile, error) {
	source, err := r.locateSource(variable, name)
	if file, known := t.sources[source]; known || err != nil {
		return file, err
	}
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return spec.SiteFile{}, err
	case !info.Mode().IsRegular():
		return spec.SiteFile{}, errors.New("it is not a file")
	case info.Size() > largestInMemory:
		return largeSource(source, info.Size())
	}
	content, err := os.ReadFile(source)
	if err != nil {
		return spec.SiteFile{}, err
	}
	content, sealed, err := t.source.DecryptFile(source, content)
	if secrecy.IsSOPS(string(content)) {
		err = fmt.Errorf("it is %w", secrecy.ErrSOPS)
	}
	file := t.inMemory(content)
	if file.Secret = file.Secret || sealed; sealed {
		t.keepSecret(string(content))
	}
	if err == nil {
		t.sources[source] = file
	}
	return file, err
}

func largeSource(source string, size int64) (spec.SiteFile, error) {
	f, err := os.Open(source)
	if err != nil {
		return spec.SiteFile{}, err
	}
	defer f.Close()
	start := make([]byte, 32)
	if _, err = f.Read(start); vault.IsEncrypted(start) || secrecy.IsSOPS(string(start)) || strings.HasSuffix(source, ".j2") {
		err = fmt.Errorf("a template or an encrypted file may have at most %d MiB", largestInMemory>>20)
	}
	return spec.SiteFile{Source: source, Size: size}, err
}

var errNotUnicode = errors.New("it is not UTF-8, and would reach the host with other characters; save it as UTF-8")

func isUnicode(content []byte) bool {
	text, _ := textfile.Decode(content) // zero bytes survive
	return utf8.ValidString(text)
}

func (t *translator) renderSource(e entry, template spec.SiteFile) (spec.SiteFile, error) {
	// With a word before it, a template that is one expression gives its text, and not a list or a map.
	const lead = "text\n"
	if !isUnicode(template.Content) {
		return template, errNotUnicode
	}
	host := e.r.host
	rendered, err := t.source.Render(host, lead+inventory.Text(template.Content))
	if errors.Is(err, inventory.ErrNeedsFacts) && !t.hasFacts(host) {
		t.unknown[host] = appendNew(t.unknown[host], e.variable)
		return template, nil
	} else if err != nil {
		return template, err
	}
	t.keepSecretsOf(rendered)
	file := t.inMemory([]byte(strings.TrimPrefix(rendered.Text, lead)))
	file.Secret = file.Secret || template.Secret || rendered.Secret
	return file, nil
}

const trustedPrefix = "drover-trusted-"

// readTrustedCAs gives each certificate a file, as Debian's tools want. containerd reads the store only when it starts.
func (t *translator) readTrustedCAs(r *reader) (files []spec.SiteFile) {
	const variable = "rke2_trusted_cas"
	for i, item := range r.list(variable) {
		e := entry{r: r, variable: variable, place: fmt.Sprintf("item %d: ", i+1), fields: tree{"file": item}}
		text, _ := item.(string)
		content := []byte(text)
		if !strings.Contains(text, "-----BEGIN") {
			file := t.readSource(e, "file")
			if content = file.Content; content == nil && file.Source == "" {
				continue
			}
		}
		certificates, err := parseCertificates(content)
		if err != nil {
			e.refuse("%v", err).instead("Give a certificate as PEM text, or the path of a file with some.")
		}
		for _, certificate := range certificates {
			file := t.inMemory(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
			file.Dest = path.Join(trustFolder(t.observed.Facts[r.host]), trustedPrefix+file.SHA256[:16]+".crt")
			file.Mode, file.Owner, file.Group, file.Restart, file.Trusted, file.Secret = 0o644, "root", "root", true, true, false
			if !slices.ContainsFunc(files, func(other spec.SiteFile) bool { return other.Dest == file.Dest }) {
				files = append(files, file)
			}
		}
	}
	return files
}

// parseCertificates takes PEM, or the DER that Windows exports.
func parseCertificates(content []byte) (certificates []*x509.Certificate, err error) {
	if certificate, err := x509.ParseCertificate(content); err == nil {
		return []*x509.Certificate{certificate}, nil
	}
	text := inventory.Text(content)
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("it holds a %s, which is no certificate", block.Type)
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 || len(certificates) != strings.Count(text, "-----BEGIN") {
		return nil, errors.New("it holds no certificate, or a damaged one")
	}
	return certificates, nil
}

func trustFolder(facts spec.Facts) string {
	folders := map[string]string{"RedHat": "/etc/pki/ca-trust/source/anchors", "Suse": "/etc/pki/trust/anchors"}
	return cmp.Or(folders[osFamily(facts)], "/usr/local/share/ca-certificates")
}
