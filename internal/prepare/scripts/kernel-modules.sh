# Installs kernel-modules-extra for the running kernel. The bare name would bring that of the newest one.
. ./packages.sh
release=$(uname -r)
case $release in
*+*) package=kernel-${release#*+}-modules-extra-${release%+*} ;;
*) package=kernel-modules-extra-$release ;;
esac
install_packages "$package" || {
	echo "could not install $package; if no repository has it any more, run 'dnf install kernel kernel-modules-extra' and reboot" >&2
	exit 1
}
