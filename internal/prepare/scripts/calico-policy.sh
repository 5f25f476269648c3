# Installs Calico's SELinux policy from the host's repositories or else, if $from_tigera is true, from its makers.
. ./packages.sh
release=el9; [ "$(rpm -E %rhel)" != 8 ] || release=el8
url=https://downloads.tigera.io/ee/archives/calico-selinux-1.0-1.$release.noarch.rpm
install_packages calico-selinux || { [ "${from_tigera?}" = true ] && install_packages "$url"; } || {
	echo "could not install calico-selinux; put $url on the host or into its repositories, and run again" >&2
	exit 1
}
