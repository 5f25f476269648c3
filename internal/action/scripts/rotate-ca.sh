# Has $binary put the files that write_files leaves in $stage/tls into the datastore, with the flags "$@". $data is the data folder.
set -e
: "${stage:?}" "${binary:?}" "${data:?}"
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP TERM PIPE
(umask 077; mkdir -p "$stage/tls/etcd")
write_files
# The datastore keeps each file's time, and a server whose own file is newer does not start. A clock may have been set back.
cd "$stage/tls"
for file in *.crt *.key etcd/*; do
	[ ! -f "$file" ] || [ -z "$(find "$data/server/tls/$file" -newer "$file")" ] || touch -r "$data/server/tls/$file" "$file"
done
"$binary" certificate rotate-ca --data-dir "$data" --path "$stage" "$@"
