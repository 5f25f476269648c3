# Halts RKE2, moves the etcd data in $data aside, and deletes the node's certificates.
# $node_password goes last: it shows that there is work left.
set -e
: "${data:?}" "${node_password:?}"
. ./remove.sh
. ./halt.sh
if [ -d "$data/server/db/etcd" ]; then
	old="$data/server/db/etcd-old-$(date +%s)"
	mkdir -m 700 "$old"
	find "$data/server/db/etcd/" -mindepth 1 -maxdepth 1 -exec mv -t "$old" {} +
fi
remove "$data/server/tls" "$data/server/cred"
rm -f "$data"/agent/*.crt "$data"/agent/*.key "$data"/agent/*.kubeconfig "$data"/agent/etc/*-load-balancer.json "$node_password"
