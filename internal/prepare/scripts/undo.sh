# Stops $timer and removes the files "$@". $kubectl_link and $kubeconfig_link go only if they lead to $kubectl and $kubeconfig.
systemctl stop "${timer:?}" 2>/dev/null || :
rm -f "$@"
if [ -n "${kubectl_link?}" ] && [ "$(readlink "$kubectl_link")" = "${kubectl:?}" ]; then rm -f "$kubectl_link"; fi
if [ "$(readlink "${kubeconfig_link:?}")" = "${kubeconfig:?}" ]; then rm -f "$kubeconfig_link"; fi
