# Leaves the folder $server as if it were new, except for its snapshots, and its earlier state in $old. The certificates and
# the token go with the data: RKE2 refuses to start with files that are newer than the datastore's.
: "${server:?}" "${old:?}" "${kept?}"
if [ -d "$server/db/etcd" ]; then
	mkdir -p -m 700 "$old"
	mkdir -m 700 "$old/etcd"
	find "$server/db/etcd/" -mindepth 1 -maxdepth 1 -exec mv -t "$old/etcd" {} +
fi
for part in tls cred token agent-token node-token; do
	if [ -e "$server/$part" ] || [ -L "$server/$part" ]; then mkdir -p -m 700 "$old"; mv "$server/$part" "$old/"; fi
done
rm -f "$server"/../agent/etc/*-load-balancer.json
# Unless $kept is empty, each manifest goes whose SHA-256 or path it does not list. At its start RKE2 would apply such a file,
# and delete the restored objects that it lacks. A file that is missing deletes nothing.
[ -z "$kept" ] || [ ! -d "$server/manifests" ] ||
	find "$server/manifests/" ! -type d \( -name '*.yaml' -o -name '*.yml' -o -name '*.json' \) | while IFS= read -r file; do
		sum=$(sha256sum <"$file" | cut -d ' ' -f 1)
		if printf '%s\n' "$kept" | grep -qxF -e "$sum" -e "$file"; then continue; fi
		aside=$old/${file#"$server"/}
		(umask 077; mkdir -p "${aside%/*}")
		mv "$file" "$aside"
	done
