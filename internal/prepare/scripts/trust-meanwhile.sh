# Gives curl a temporary bundle: the one that it would use, and the certificates $cas.
bundle=$(mktemp) || exit
trap 'rm -f "$bundle"' EXIT
{
	cat "${CURL_CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}" /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem 2>/dev/null
	printf '\n%s' "${cas:?}"
} >"$bundle"
export CURL_CA_BUNDLE="$bundle"
