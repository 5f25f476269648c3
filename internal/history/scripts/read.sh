# Prints the history, if there is one.
[ ! -e "${dir:?}/${name:?}" ] || cat "$dir/$name"
