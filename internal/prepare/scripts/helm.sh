# Installs the helm client as $target, once its archive has the SHA-256 $sum or, without one, the sum that is published.
# $archive_request and $sum_request are curl's configs, with $any_arch for the architecture. They may hold a password.
: "${target:?}" "${sum?}" "${archive_request:?}" "${sum_request:?}" "${any_arch:?}"
arch=amd64; [ "$(uname -m)" != aarch64 ] || arch=arm64
work=$(mktemp -d); trap 'rm -rf "$work"' EXIT
fetch() { printf '%s\n' "$1" | sed "s/$any_arch/$arch/g" | curl -q -fsSL -g --connect-timeout 15 --retry 3 -K - -o "$work/$2"; }
fetch "$archive_request" archive
if [ -z "$sum" ]; then fetch "$sum_request" sum; sum=$(cut -d ' ' -f 1 "$work/sum"); fi
[ "$(sha256sum <"$work/archive" | cut -d ' ' -f 1)" = "$sum" ] || { echo "helm's archive does not have the SHA-256 $sum" >&2; exit 1; }
tar -xzf "$work/archive" -C "$work" "linux-$arch/helm"
install -D -m 755 "$work/linux-$arch/helm" "$target.new"
mv -f "$target.new" "$target"
