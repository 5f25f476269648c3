# Installs $tarball, which has the SHA-256 $sum and holds RKE2 $version, under $prefix, and writes the $release_note.
# Each file is renamed into place and the binary goes last, after the clearing up, so a binary of the new version
# means a whole install that has left nothing behind.
set -e
: "${root?}" "${tarball:?}" "${sum?}" "${version:?}" "${prefix:?}" "${tar_prefix:?}" "${unpack_dir:?}" "${next_binary:?}"
: "${release_note:?}" "${stamp_format:?}"
if [ ! -f "$tarball" ] && "$prefix/bin/rke2" --version 2>/dev/null | grep -qF " $version "; then exit 0; fi
echo "$sum  $tarball" | sha256sum -c --quiet - >&2
work="$prefix/$unpack_dir"
rm -rf "$work"
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"
cd "$work"
tar -xzf "$tarball" --no-same-owner
if ! says=$(bin/rke2 --version 2>&1) || ! echo "$says" | grep -qF " $version "; then
	echo "the tarball does not hold a working rke2 $version for this host: $says" >&2
	exit 1
fi
if [ "$prefix" != "$tar_prefix" ]; then
	sed -i "s|$tar_prefix|$prefix|g" lib/systemd/system/rke2-*.service bin/rke2-uninstall.sh
	for unit in lib/systemd/system/rke2-*.service; do
		cp "$unit" "$root/etc/systemd/system/.rke2-unit"
		sync "$root/etc/systemd/system/.rke2-unit"
		mv "$root/etc/systemd/system/.rke2-unit" "$root/etc/systemd/system/${unit##*/}"
		rm "$unit"
	done
fi
find . -type f -exec sync {} +
find . ! -type d ! -path ./bin/rke2 | while IFS= read -r file; do
	mkdir -p "$prefix/${file%/*}"
	mv -f "$file" "$prefix/$file"
done
if [ -e "$root/sys/fs/selinux/enforce" ]; then
	restorecon -Ri "$prefix"/bin/rke2* "$prefix"/lib/systemd/system/rke2* "$root"/etc/systemd/system/rke2*
fi
systemctl daemon-reload
# The note may fail: one that is missing or cut short fits no program.
printf '%s|%s\n' "$(stat -L -c "$stamp_format" bin/rke2)" "$(echo "$says" | grep -m 1 'rke2 version ')" >"$release_note" || :
mv -f bin/rke2 "$prefix/$next_binary"
cd /
rm -rf "$work" "$tarball"
rmdir "${tarball%/*}" 2>/dev/null || :
mv -f "$prefix/$next_binary" "$prefix/bin/rke2"
if [ -e "$root/sys/fs/selinux/enforce" ]; then restorecon "$prefix/bin/rke2"; fi
