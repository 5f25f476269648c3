# Does one short $step_name. The comment of each says what "$@" holds.
case ${step_name:?} in
has-snapshot) # the data folder, a file below it whose folder is made, and its SHA-256
	set -e
	mkdir -p "$1"
	(umask 077; mkdir -p "${2%/*}")
	if [ -f "$2" ] && [ "$(sha256sum <"$2")" = "$3  -" ]; then echo has; fi ;;
has-file) # a file
	[ ! -e "$1" ] || echo has ;;
check-snapshot) # a file, and its SHA-256
	[ "$(sha256sum <"$1")" = "$2  -" ] || { echo 'the snapshot was damaged on its way to the host' >&2; exit 1; } ;;
empty-folder) # a folder, which may be a mount point
	[ ! -d "${1:?}/" ] || find "$1/" -xdev -mindepth 1 -delete ;;
end-restore) # two files, and how the names of others begin
	rm -f "$1" "$2" "${3:?}"* ;;
delete-snapshot) # rke2, and a snapshot's name and path
	"$1" etcd-snapshot delete "$2" >/dev/null 2>&1 || :
	rm -f -- "$3" ;;
active-pods) # the folder of the static pods
	cd "$1" && for pod in kube-scheduler kube-controller-manager cloud-controller-manager kube-proxy; do
		[ ! -e $pod.yaml ] || echo $pod
	done ;;
booted) # nothing; the start of RKE2 is part of the boot
	state=$(systemctl is-system-running)
	case $state in starting | running | degraded) ;; *) echo "its systemd is ${state:-not answering}" >&2; exit 1 ;; esac ;;
routed) # addresses, of which those are printed to which the kernel would still send
	for target do if ip route get "$target" 2>/dev/null | grep -qv -e '^local ' -e '^ '; then echo "$target"; fi; done ;;
stop-unit) # a unit, which may be missing
	systemctl stop "$1" 2>/dev/null || ! systemctl is-active --quiet "$1" ;;
rotation-open) # the copy of the password file, and a unit
	if [ -f "$1" ] && systemctl is-active --quiet "$2"; then echo open; fi ;;
await-cloud-init) # nothing; cloud-init exits with 2 when it finished with warnings
	! command -v cloud-init >/dev/null || cloud-init status --wait >&2 || [ $? = 2 ] ;;
*) exit 2 ;;
esac
