# Ends the script if the $record shows that it has finished the restore $restored before. Else sets $old to a free name like $base.
set -e
if [ -f "${record:?}" ] && tr -d ' \t\r\n' <"$record" | grep -qE "[{,]\"restored\":${restored:?}[,}]"; then exit 0; fi
old=${base:?} tries=1
while [ -e "$old" ]; do tries=$((tries + 1)); old=$base.$tries; done
