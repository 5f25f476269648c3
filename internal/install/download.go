// Package install writes the shell text that stages a release on a host and installs it. It does no I/O.
package install

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/prepare"
	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
)

// Artifact is one file of a release.
type Artifact struct {
	Version rke2.Version
	Name    string
	SHA256  string
	// Data is set for an image archive, and names the data folder that it is for.
	Data rke2.DataDir
}

// Staged is where the artifact waits on a host. An image archive is large, so it waits on the disk that it is for.
func (a Artifact) Staged() string {
	if a.Data != "" {
		return a.Data.Join("drover-staged", a.Version.String(), a.Name)
	}
	return path.Join(record.StageDir, a.Version.String(), a.Name)
}

// Curl is a curl command for one URL. The URL may hold a password, so it goes in on stdin.
func Curl(url, flags string) string {
	config := remote.CurlOption("url", url)
	return fmt.Sprintf(`printf '%%s\n' %s | curl -q -sS -g --connect-timeout 15 %s -K -`, remote.Quote(config), flags)
}

// DownloadScript stages an artifact unless the host has it. The file gets its name only once its sum is right.
// The script prints lines for ParseProgress.
func DownloadScript(artifact Artifact, root string, proxy spec.Proxy, retry spec.Retry) string {
	url := rke2.ArtifactURL(root, artifact.Version, artifact.Name)
	return prepare.ExportProxy(proxy) + fmt.Sprintf(`file=%[1]s want=%[2]s
sum_of() { set -- $(sha256sum <"$1"); echo "$1"; }
if [ -f "$file" ] && [ "$(sum_of "$file")" = "$want" ]; then exit 0; fi
mkdir -p "${file%%/*}" && rm -rf "$file" "$file".part.* && work=$(mktemp -d "$file.part.XXXXXX") || exit 1
trap 'rm -rf "$work"' EXIT
tries=0
while :; do
	: >"$work/data"; : >"$work/headers"
	while sleep 0.5 >/dev/null && [ -d "$work" ]; do
		echo "$(stat -c %%s "$work/data") $(sed -n 's/^content-length: *\([0-9]*\).*/\1/Ip' "$work/headers" | tail -n 1)"
	done 2>/dev/null &
	%[3]s 2>"$work/error"
	status=$?
	kill $!; wait $! 2>/dev/null
	if [ "$status" = 0 ]; then
		got=$(sum_of "$work/data")
		if [ "$got" = "$want" ]; then sync "$work/data" && mv "$work/data" "$file"; exit; fi
		echo "its SHA-256 is $got, not $want; check the mirror, and that any rke2_checksums are this release's" >"$work/error"
	fi
	tries=$((tries + 1))
	if [ "$tries" -gt %[4]d ] || grep -qE 'error: 40[134]' "$work/error"; then cat "$work/error" >&2; exit 1; fi
	sleep %[5]g
done`,
		remote.Quote(artifact.Staged()), remote.Quote(artifact.SHA256),
		Curl(url, `-fL --speed-limit 1024 --speed-time 30 -D "$work/headers" -o "$work/data"`),
		retry.Times, retry.Delay.Seconds())
}

// ParseProgress reads a line of DownloadScript's output. A total of 0 is unknown.
func ParseProgress(line string) (done, total int64) {
	doneText, totalText, _ := strings.Cut(strings.TrimSpace(line), " ")
	done, _ = strconv.ParseInt(doneText, 10, 64)
	total, _ = strconv.ParseInt(totalText, 10, 64)
	return done, total
}
