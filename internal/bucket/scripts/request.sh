# Prints the raw answer to the curl config $request, which holds credentials. $ca is the text of a CA to trust, or empty.
# curl gives up after $connect_seconds without a connection, or $stall_seconds without data.
: "${request:?}" "${ca?}" "${connect_seconds:?}" "${stall_seconds:?}"
[ -z "$ca" ] || { ca_file=$(mktemp) && trap 'rm -f "$ca_file"' EXIT && printf %s "$ca" >"$ca_file"; } || exit 1
printf '%s\n' "$request" | curl -q -sS -g -i --raw --http1.1 --suppress-connect-headers \
	--connect-timeout "$connect_seconds" -Y 1 -y "$stall_seconds" ${ca:+--cacert "$ca_file"} -K -
