# Ends the boot $before, unless that is over or ending, and has $unit start at the next.
set -e
: "${root?}" "${before:?}" "${unit:?}"
read -r boot <"$root/proc/sys/kernel/random/boot_id"
[ "$boot" = "$before" ] && [ "$(systemctl is-system-running)" != stopping ] || exit 0
systemctl enable --quiet --no-reload "$unit"
# containerd's shims outlive RKE2 and ignore SIGTERM, and an API server without its etcd waits out a minute. Either would
# hold up the shutdown for 90 s. Neither has data, so they are killed once all other units have stopped.
units=$root/run/systemd/system
mkdir -p "$units/final.target.wants"
printf '%s\n' '[Unit]' DefaultDependencies=no After=shutdown.target Before=final.target '[Service]' Type=oneshot \
	"ExecStart=-/bin/sh -c 'pkill -KILL -x containerd-shim; pkill -KILL -x kube-apiserver'" >"$units/drover-shutdown.service"
ln -sf ../drover-shutdown.service "$units/final.target.wants/"
systemctl daemon-reload
systemctl --no-block start --job-mode=replace-irreversibly reboot.target
