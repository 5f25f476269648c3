# Empties the folder $etcd, which may be a mount point, into a new one beside it.
set -e
[ -n "$(ls -A "${etcd:?}/")" ] || exit 0
old=$(mktemp -d "$etcd-old-$(date +%s).XXX")
find "$etcd/" -mindepth 1 -maxdepth 1 -exec mv -t "$old" {} +
