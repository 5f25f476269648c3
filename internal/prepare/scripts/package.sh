# Installs the distribution's $package, with whichever manager the host has.
if command -v apt-get >/dev/null; then
	apt-get -qq update >&2 || :
	DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install "${package:?}" >&2
elif command -v zypper >/dev/null; then
	zypper --quiet --non-interactive install "$package" >&2
else
	yum -q -y install "$package" >&2
fi
