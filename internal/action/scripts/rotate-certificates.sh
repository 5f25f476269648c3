# Has $binary rotate the certificates in $data, with the flags "$@", while $unit is stopped. No failure may leave it stopped.
set -e
: "${unit:?}"
trap 'systemctl --no-block start "$unit"' EXIT
systemctl stop "$unit"
"${binary:?}" certificate rotate --data-dir "${data?}" "$@"
