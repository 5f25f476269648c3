# Installs the system's updates, and none of RKE2's packages: those would restart it at another version.
. ./packages.sh
set -e
if command -v apt-get >/dev/null; then
	export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
	await_lock apt-get -qq --error-on=any update
	await_lock apt-get -qq --with-new-pkgs --no-remove -o Dpkg::Options::=--force-confold upgrade
elif command -v transactional-update >/dev/null; then
	# RKE2's repository publishes no patches.
	await_lock transactional-update --non-interactive --continue patch
elif command -v zypper >/dev/null; then
	# 102 asks for a reboot, and 103 for another round, as zypper has updated itself.
	zypper_patch() { zypper --quiet --non-interactive patch --with-interactive || case $? in 102) ;; 103) zypper_patch ;; *) return 1 ;; esac; }
	await_lock zypper_patch
else
	await_lock "$(command -v dnf || echo yum)" -q -y --exclude='rke2-*' upgrade
fi
