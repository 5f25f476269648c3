# Replaces $file in $folder atomically, with the $mode and either $size bytes of input or $content, which printf's %b reads.
# It does not lean on set -e, which a caller's "if" or "||" would turn off. What a killed run left at $stem* is swept away.
part=${stem:?}$$
fill() { if [ -n "${size?}" ]; then head -c "$size" >"$part" && [ "$(wc -c <"$part")" -eq "$size" ]
	else printf %b "${content?}" >"$part"; fi; }
# shellcheck disable=SC2015 # any failure leads to the clearing up
{ [ -d "${folder:?}" ] || mkdir -p -- "$folder"; } && rm -f -- "$stem"* && umask 077 && set -C && fill &&
	chmod "${mode:?}" -- "$part" && sync -- "$part" && mv -fT -- "$part" "${file?}" || { rm -f -- "$part"; exit 1; }
