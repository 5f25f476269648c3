package install

import (
	"fmt"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/remote"
	"github.com/drover-rke2/drover/internal/rke2"
)

// These lie below the prefix, so that files can be renamed into place.
const (
	unpackDir  = ".drover-unpack"
	nextBinary = "bin/.rke2.drover-next"
)

// TarballScript installs a staged tarball under prefix. It starts and restarts nothing.
// Each file is renamed into place and the binary goes last, after the clearing up, so a binary of the new version
// means a whole install that has left nothing behind.
func TarballScript(tarball Artifact, prefix string) string {
	return fmt.Sprintf(`set -e
tarball=%[1]s prefix=%[2]s
if [ ! -f "$tarball" ] && "$prefix/bin/rke2" --version 2>/dev/null | grep -qF %[3]s; then exit 0; fi
echo %[4]s"  $tarball" | sha256sum -c --quiet - >&2
work="$prefix/%[6]s"
rm -rf "$work"
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"
cd "$work"
tar -xzf "$tarball" --no-same-owner
if ! says=$(bin/rke2 --version 2>&1) || ! echo "$says" | grep -qF %[3]s; then
	echo "the tarball does not hold a working rke2"%[3]s"for this host: $says" >&2
	exit 1
fi
if [ "$prefix" != %[5]s ]; then
	sed -i "s|%[5]s|$prefix|g" lib/systemd/system/rke2-*.service bin/rke2-uninstall.sh
	for unit in lib/systemd/system/rke2-*.service; do
		cp "$unit" /etc/systemd/system/.rke2-unit
		sync /etc/systemd/system/.rke2-unit
		mv /etc/systemd/system/.rke2-unit "/etc/systemd/system/${unit##*/}"
		rm "$unit"
	done
fi
find . -type f -exec sync {} +
find . ! -type d ! -path ./bin/rke2 | while IFS= read -r file; do
	mkdir -p "$prefix/${file%%/*}"
	mv -f "$file" "$prefix/$file"
done
if [ -e /sys/fs/selinux/enforce ]; then
	restorecon -Ri "$prefix"/bin/rke2* "$prefix"/lib/systemd/system/rke2* /etc/systemd/system/rke2*
fi
systemctl daemon-reload
%[8]s
mv -f bin/rke2 "$prefix/%[7]s"
cd /
rm -rf "$work" "$tarball"
rmdir "${tarball%%/*}" 2>/dev/null || :
mv -f "$prefix/%[7]s" "$prefix/bin/rke2"
if [ -e /sys/fs/selinux/enforce ]; then restorecon "$prefix/bin/rke2"; fi
`, remote.Quote(tarball.Staged()), remote.Quote(prefix), remote.Quote(" "+tarball.Version.String()+" "), remote.Quote(tarball.SHA256), rke2.TarPrefix, unpackDir, nextBinary,
		record.NoteRelease("bin/rke2", `"$says"`))
}
