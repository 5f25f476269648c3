#!/usr/bin/env bash
# Builds dist/ for `make dist`. The one argument, if any, is the version; without it Go derives one from Git.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0
umask 022

fail() {
	printf 'make dist: %s\n' "$1" >&2
	exit 1
}

version=${1:-}
if [ -n "$version" ]; then
	[[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.]+)?$ ]] || fail "VERSION is $version; it must have the form v1.2.3 or v1.2.3-rc.1."
	stamp=(-buildvcs=false -ldflags="-s -w -X main.version=$version")
elif [ -d .git ]; then
	stamp=(-buildvcs=true -ldflags='-s -w')
else
	fail 'this is no Git clone, so name the version: make dist VERSION=v1.2.3'
fi
[[ $(tar --version) == *GNU* ]] || fail 'it needs GNU tar and coreutils, as on Linux.'

# Every date in the result is the commit's, not the build's.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}

# The linker drops DWARF, so the compiler need not write it.
flags=(-trimpath -gcflags=all=-dwarf=false)

rm -rf dist
platforms=(linux_amd64 linux_arm64 darwin_amd64 darwin_arm64)
for platform in "${platforms[@]}"; do
	echo "Building dist/$platform/drover." >&2
	GOOS=${platform%_*} GOARCH=${platform#*_} go build "${flags[@]}" "${stamp[@]}" -o "dist/$platform/drover" ./cmd/drover
done
native=dist/$(go env GOHOSTOS)_$(go env GOHOSTARCH)/drover
version=$("$native" version | cut -d ' ' -f 2)

echo 'Writing the completions and the man pages.' >&2
mkdir dist/completions dist/man
"$native" completion bash >dist/completions/drover.bash
"$native" completion zsh >dist/completions/_drover
"$native" completion fish >dist/completions/drover.fish
# A test writes the pages, which keeps their generator out of the product.
go test "${flags[@]}" -vet=off -count=1 -run '^TestManPages$' ./cmd/drover -man-dir "$PWD/dist/man" -man-version "$version"
gzip -9n dist/man/*.1

for platform in "${platforms[@]}"; do
	name=drover_${version#v}_$platform
	echo "Packing dist/$name.tar.gz." >&2
	tar --create --sort=name --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX --mtime="@$SOURCE_DATE_EPOCH" --transform="s,^,$name/," \
		LICENSE README.md docs -C dist completions man -C "$platform" drover | gzip -n >"dist/$name.tar.gz"
done
for arch in amd64 arm64; do
	for format in deb rpm; do
		ARCH=$arch VERSION=$version MAINTAINER=${MAINTAINER:-The drover project} \
			"$NFPM" package --config packaging/nfpm.yaml --packager "$format" --target dist/
	done
done

cd dist
sha256sum -- *.tar.gz *.deb *.rpm >SHA256SUMS
echo "drover $version is in dist/." >&2
