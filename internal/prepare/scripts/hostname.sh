# Sets the host name to $name, now and at boot.
printf '%s\n' "${name:?}" >"${root?}/etc/hostname"
hostnamectl set-hostname "$name" 2>/dev/null || hostname "$name"
