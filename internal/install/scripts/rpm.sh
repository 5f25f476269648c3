# Has $manager install the packages "$@" from the repositories $common and $release or, if $only_download is set, cache them.
: "${root?}" "${manager?}" "${common:?}" "${release:?}" "${only_download?}"
if [ "$manager" = zypper ]; then
	# The scripts of RKE2's SELinux package expect that folder.
	mkdir -p "$root/var/lib/rpm-state"
	ZYPP_LOCK_TIMEOUT=300 zypper --quiet --non-interactive --gpg-auto-import-keys --plus-content "$common" --plus-content "$release" \
		install --oldpackage ${only_download:+--download-only} "$@" >&2
else
	# The metadata that is cached may be that of another minor.
	yum -q -y --enablerepo="$common,$release" ${only_download:+"--setopt=$release.metadata_expire=0"} \
		install ${only_download:+--downloadonly} "$@" >&2
fi
