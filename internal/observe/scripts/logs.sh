# Prints the host's time, and then the log of $component: the last $seconds if that is not 0, or else the last $lines.
# If $follow is true, it goes on until its input ends. RKE2 is the unit $unit, with the data folder $data.
: "${root?}" "${component:?}" "${unit:?}" "${data?}" "${follow:?}" "${seconds:?}" "${lines:?}"
date +%Y-%m-%dT%H:%M:%S%z
# files lists the component's, the oldest first. A pod has one for each start of its container.
files() {
	case $component in
	kubelet) ls -d "$data/agent/logs/kubelet.log" ;;
	containerd) ls -d "$data/agent/containerd/containerd.log" ;;
	*) ls -dtr "$root/var/log/pods/kube-system_$component"-*/"$component"/*.log ;;
	esac 2>/dev/null
}
newest() { files | tail -n 1; }
amount=$lines
[ "$seconds" = 0 ] || amount=+1
if [ "$component" = rke2 ]; then
	set -- journalctl -q --no-pager -o short-iso -u "$unit"
	if [ "$seconds" = 0 ]; then set -- "$@" -n "$lines"; else set -- "$@" --no-tail --since "-${seconds}s"; fi
	[ "$follow" = true ] || { "$@"; exit; }
	"$@" -f &
	cat >/dev/null
	kill $!
	exit 0
fi
file=$(newest)
[ -n "$file" ] || { echo "it has no log of $component, which may not run on this node, or has yet to start" >&2; exit 1; }
[ "$seconds" = 0 ] || files | while IFS= read -r older; do [ "$older" = "$file" ] || cat "$older"; done
[ "$follow" = true ] || { tail -n "$amount" "$file"; exit; }
tail -n "$amount" -F "$file" 2>/dev/null &
follower=$!
while timeout 2 cat >/dev/null; [ $? = 124 ]; do
	case $(newest) in "$file" | '') continue ;; esac
	kill "$follower"
	file=$(newest)
	tail -n +1 -F "$file" 2>/dev/null &
	follower=$!
done
kill "$follower"
