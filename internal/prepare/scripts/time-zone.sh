# Makes the file $zone the host's time zone.
if [ ! -f "${zone:?}" ]; then echo "no such time zone: $zone" >&2; exit 1; fi
ln -sfn "$zone" "${root?}/etc/localtime"
