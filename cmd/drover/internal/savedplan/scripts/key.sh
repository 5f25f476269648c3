# Hashes $salt with what only root can read: $ca_key or, before there is one, the SSH host keys in $root/etc.
# Planning writes nothing, so the key has to come from what is already there.
set -- "${ca_key:?}"
[ -s "$1" ] || set -- "${root?}"/etc/ssh/ssh_host_*_key
secret=$(cat "$root/etc/machine-id" "$@" 2>/dev/null)
[ -n "$secret" ] || { echo 'it has no CA, no SSH host key and no machine id' >&2; exit 1; }
printf 'drover-plan %s %s' "${salt?}" "$secret" | sha256sum
