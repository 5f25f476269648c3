# Teaches a new root shell to answer "drover_run SCRIPT" on its one output stream, which is all that a terminal offers:
#   MARK stdout MARK status SPACE stderr MARK
# MARK is $drover_mark, which is random and hidden from the script, so no output holds it. The script is evaluated in a
# subshell, where neither exit nor a syntax error can reach the long-lived shell.
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
export PATH LC_ALL; unset LANGUAGE TMOUT CDPATH; umask 022; cd / || :; exec 3>&1 2>/dev/null
drover_run() {
	printf %s "${drover_mark:?}"
	drover_stderr=$(exec 2>&1 >&3 3>&-; unset drover_mark; eval "set --; $1")
	printf '%s%d %s%s' "$drover_mark" "$?" "$drover_stderr" "$drover_mark"
}
