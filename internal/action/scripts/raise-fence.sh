# Completes the inputs of $fence, has the caller's write_fence write it, and runs it.
: "${fence:?}" "${names?}"
# Names are resolved before the fence can cut off the name server.
for name in $names; do timeout 5 getent ahosts "$name" | cut -d ' ' -f 1 | grep -v -e '^127\.' -e '^::1$' >>"$fence.targets" & done
wait
# Answers of sshd pass, since the operator may be at one of the targets.
{ echo 22; ss -Htanp | grep '"sshd' | sed -E 's/^([^ ]+ +){3}[^ ]*:([0-9]+) .*/\2/'; } | sort -u >"$fence.ports"
write_fence
systemctl daemon-reload
sh "$fence"
