# shellcheck shell=bash
# Takes lines "KIND TARGET PORT" from $instructions or, in a pod, from the file $instructions_file once that has some.
# It tries all at once, each for up to $patience seconds, and writes the number of each line with "ok" or what went wrong.
# It needs only bash, timeout and, for a name, BusyBox's nslookup.
export LC_ALL=C
exchange() {
	set -e
	case $1 in
	name) # the port's place has the address that the name must have
		answer=$(nslookup "$2" 2>&1) || :
		[[ "$answer " == *[[:space:]]"$3"[[:space:]]* ]] || { echo "${answer//$'\n'/ }" | tail -c 100; exit 1; } ;;
	http) # a server that wants TLS answers this too, with an error
		exec 3<>"/dev/tcp/$2/$3"
		printf 'GET / HTTP/1.0\r\n\r\n' >&3
		read -r -n 5 answer <&3 || :
		[[ $answer == HTTP/ || $answer == $'\x15'* ]] || { echo 'it connects, and gets no answer'; exit 1; } ;;
	small | full) # 32,000 bytes fill packets of any usual size
		exec 3<>"/dev/tcp/$2/$3"
		if [ "$1" = full ]; then printf -v sent '%032000d' 1; else sent=1; fi
		echo "$sent" >&3
		read -r answer <&3 && [ "$answer" = "$sent" ] ;;
	esac
}
export -f exchange
try() {
	local end=$((SECONDS + ${patience:?})) said
	until said=$(timeout 5 bash -c 'exchange "$@"' - "${@:2}" 2>&1); do
		if ((SECONDS >= end)); then
			said=${said%%$'\n'*}
			said=${said##*: }
			[[ $said == @(''|Terminated) ]] && said='no answer'
			echo "$1 ${said:0:100}"
			return
		fi
		sleep 1
	done
	echo "$1 ok"
}
if [ -n "${instructions_file?}" ]; then
	until [ -s "$instructions_file" ]; do sleep 1; done
	instructions=$(<"$instructions_file")
	exec >>/dev/termination-log
fi
number=0
while read -r -a line; do
	try "$number" "${line[@]}" &
	number=$((number + 1))
done <<<"${instructions?}"
wait
