# Removes the RKE2 in $prefix, its parts of $data, its $config_dir and the files "$@". It finishes an uninstall that was cut short.
#
# RKE2's script deletes the whole data folder, with whatever else the operator keeps there, and fails if that is a mount
# point. So it is given a folder that does not exist, and only RKE2's own parts of the real one are deleted here. A disk
# among them stays mounted, since a later cluster must not begin below it; what ties it to this cluster is renamed.
# The other folders that the script deletes are unmounted first, and so is a share for the snapshots.
: "${prefix?}" "${data:?}" "${default_data:?}" "${rpm_prefix:?}" "${config_dir:?}" "${drover_dir:?}"
. ./remove.sh
. ./halt.sh
for folder in "$data/server/db/snapshots" "$root/var/lib/kubelet" "$config_dir" "$root/etc/rancher/node" "$root/etc/cni" \
	"$root/opt/cni/bin" "$root/var/lib/cni" "$root/var/log/pods" "$root/var/log/containers" "$root/var/log/calico" \
	"$prefix/share/rke2" "$drover_dir/releases"; do
	[ "$folder" != "$data/server/db/snapshots" ] || [ ! -L "$folder" ] || continue
	detach "$folder"
done
[ ! -L "$data/bin" ] || rm "$data/bin"
remove "$data"/data/v*rke2r* "$data/force-restart" "$data/drover-staged"
for part in server agent; do
	if [ "$data" = "$default_data" ] || [ -L "$data/$part" ] || mountpoint -q "$data/$part"; then
		remove "$data/$part"
		continue
	fi
	for entry in "$data/$part"/* "$data/$part"/.[!.]*; do
		case ${entry##*/} in
		*.crt | *.key | *.kubeconfig | *.sock | token | *-token | cred | db | etc | logs | manifests | static | tls | containerd | \
			images | pod-manifests) remove "$entry" ;;
		esac
	done
done
rmdir "$data/server" "$data/agent" "$data/data" 2>/dev/null || :
for tie in server/db/etcd/member server/db/etcd/name server/db/snapshots server/tls server/cred server/token server/manifests \
	agent/server-ca.crt agent/client-ca.crt agent/pod-manifests agent/etc; do
	[ ! -e "$data/$tie" ] || mountpoint -q "$data/$tie" || mv "$data/$tie" "$data/$tie.before-reset-$(date +%s)"
done
said=
if [ -x "$prefix/bin/rke2-uninstall.sh" ]; then
	said=$(RKE2_DATA_DIR="$drover_dir/none" INSTALL_RKE2_ROOT="$prefix" "$prefix/bin/rke2-uninstall.sh" 2>&1) || :
fi
if [ "$prefix" != "$rpm_prefix" ]; then
	rm -f "$prefix/bin/rke2" "$prefix/bin/rke2-killall.sh" "$prefix/bin/rke2-uninstall.sh"
	for unit in rke2-server rke2-agent; do rm -f "$root/etc/systemd/system/$unit.service" "$prefix/lib/systemd/system/$unit".*; done
	rm -rf "$prefix/share/rke2" "$prefix/${unpack_dir:?}" "$prefix/${next_binary:?}"
elif [ -e "$prefix/bin/rke2" ]; then
	printf '%s\n' "$said" | tail -n 5 >&2
	echo "RKE2's packages are still installed; remove rke2-common with the package manager and run again" >&2
	exit 1
fi
rm -rf "$config_dir"
rm -f -- "$@"
rmdir "$data" "$root"/etc/systemd/system/rke2-*.service.d "$root/var/lib/rancher" "$root/etc/rancher/node" "$root/etc/rancher" \
	2>/dev/null || :
