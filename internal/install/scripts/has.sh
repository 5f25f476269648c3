# Prints yes if $staged, or else $placed, has the SHA-256 $sum. It removes a $staged that is wrong.
. ./holds.sh
if holds "${staged:?}" "${sum?}" || { rm -f -- "$staged"; holds "${placed?}" "$sum"; }; then echo yes; fi
