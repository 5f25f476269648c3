# Prints the route to each address in $peers.
for peer in ${peers?}; do printf 'source=%s %s\n' "$peer" "$(ip -o route get "$peer" 2>/dev/null)"; done
