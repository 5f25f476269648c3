# Defines "install_packages NAME...", for whichever package manager the host has.
# A host that has just booted often runs its own updates, so a lock is awaited for five minutes.
await_lock() {
	tries=0
	until said=$(LC_ALL=C "$@" 2>&1); do
		tries=$((tries + 1))
		if [ "$tries" -ge 100 ] || ! printf '%s\n' "$said" | grep -qE 'not get lock|management is locked|transaction lock'; then
			printf '%s\n' "$said" >&2
			return 1
		fi
		sleep 3
	done
}
install_packages() {
	if command -v apt-get >/dev/null; then
		await_lock apt-get -qq update || :
		# needrestart would restart services, RKE2 among them.
		await_lock env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get -qq --no-remove \
			-o Dpkg::Options::=--force-confold install -- "$@"
	elif command -v zypper >/dev/null; then
		await_lock zypper --quiet --non-interactive install -- "$@"
	elif command -v dnf >/dev/null; then
		await_lock dnf -q -y install "$@"
	else
		await_lock yum -q -y install "$@"
	fi
}
