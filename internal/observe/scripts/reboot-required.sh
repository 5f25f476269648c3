# Prints why the host needs a reboot, or nothing. Plain Debian has no flag for a new kernel, so its age counts too.
: "${root?}"
exec 2>/dev/null
for flag in reboot-required reboot-needed; do
	if [ -e "$root/run/$flag" ]; then echo "its packages have set $flag"; exit 0; fi
done
if command -v needs-restarting >/dev/null && needs-restarting -r | grep -q 'Reboot is required'; then
	echo 'needs-restarting says so'
elif booted=$(sed -n 's/^btime //p' "$root/proc/stat") &&
	[ -n "$(find "$root/boot/" -maxdepth 1 -name 'vmlinu[xz]-*' -type f -newerct "@$booted")" ]; then
	echo 'a kernel was installed after it booted'
fi
