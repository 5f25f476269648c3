# Answers one short $question. The comment of each says what "$@" holds.
case ${question:?} in
file) cat "$1" ;;
certificates) # a folder, and files in it
	cd "$1" 2>/dev/null && shift && grep -aHZzs '' -- "$@"
	exit 0 ;;
encryption) # rke2, and the data folder
	"$1" secrets-encrypt status --data-dir "$2" --output json ;;
last-logged) # a unit, and two texts
	journalctl -q -o cat -n 500 -u "$1" | grep -F -e "$2" -e "$3" | tail -n 1 ;;
snapshots) # folders
	for folder do
		[ ! -d "${folder%/}/" ] || find "${folder%/}/" -maxdepth 1 -ignore_readdir_race -type f ! -name '*.part' ! -name '.*' \
			-printf '%D:%i:%f\0%p\0%s\0%Ts\0' || exit
	done ;;
bucket-snapshots) # rke2, and its flag for the log
	"$1" etcd-snapshot ls --output json "$2" ;;
snapshot-holds) # a snapshot, and a text
	case $1 in *.zip) gzip -dc <"$1" 2>/dev/null ;; *) cat "$1" ;; esac | grep -caF -m 1 -e "$2" || : ;;
object) # kubectl, its kubeconfig, and KIND/NAME
	"$1" --kubeconfig "$2" --request-timeout 10s -n kube-system get -o json -- "$3" ;;
ping) # a CA's file, and two servers
	for url in "$2" "$3"; do curl -q -gs --noproxy '*' -m 5 -o /dev/null --cacert "$1" --url "$url/ping" && echo answers && break; done
	exit 0 ;;
*) exit 2 ;;
esac
