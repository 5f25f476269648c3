# Resets etcd with the snapshot $staged or, if that is empty, with the data that it has. RKE2 runs from $launcher, with the
# environment of $unit, for $deadline seconds at most. The caller defines halt_rke2, raise_fence, write_launcher and write_record.
: "${server:?}" "${staged?}" "${sum?}" "${launcher:?}" "${log:?}" "${unit:?}" "${deadline:?}" "${done_text:?}"
. ./once.sh
halt_rke2
raise_fence
if [ -z "$staged" ]; then
	# The reset changes the data where it lies, so it is copied.
	[ -d "$server/db/etcd/member/wal" ] || { echo "the etcd data that was to be kept is gone" >&2; exit 1; }
	mkdir -m 700 "$old"
	# shellcheck disable=SC2015 # either failure leads to the clearing up
	cp -a "$server/db/etcd/." "$old/etcd" && cp -a "$server/tls" "$server/cred" "$old/" || { rm -rf "$old"; exit 1; }
	[ ! -f "$server/token" ] || cp -a "$server/token" "$old/"
else
	[ "$(sha256sum <"$staged")" = "$sum  -" ] || { echo 'the uploaded snapshot is gone or damaged' >&2; exit 1; }
. ./set-aside.sh
fi
write_launcher
rm -f "$server/db/reset-flag"
(umask 077; : >"$log")
# As in RKE2's own unit, systemd must leave the shims alone. rke2-killall.sh finds containers only through them, and
# an etcd that outlived its shim would share its ports with the next one.
systemd-run --quiet --collect --service-type=oneshot --unit=drover-reset -p KillMode=process -p Delegate=yes -p LimitNOFILE=1048576 \
	-p TasksMax=infinity -p TimeoutStopSec=10 -p TimeoutStartSec="$deadline" --setenv=HOME=/root \
	-p EnvironmentFile=-/etc/default/"$unit" -p EnvironmentFile=-/etc/sysconfig/"$unit" /bin/sh "$launcher" 2>>"$log" || :
rm -f "$launcher"
halt_rke2
# Only RKE2's own words tell how it went: it also exits with 0 when it is stopped, and says them before a shutdown that may fail.
if ! grep -q "$done_text" "$log"; then
	tail -n 6 "$log" >&2
	echo "RKE2 did not finish the reset; its log is $log" >&2
	exit 1
fi
find "$server/tls" "$server/cred" -type f -exec sync {} +
write_record
