# Puts a new cluster's CAs into the folder $tls, unless it has a server CA. The caller defines write_files.
set -e
[ ! -e "${tls:?}/server-ca.crt" ] || exit 0
mkdir -p "$tls/etcd"
chmod 700 "$tls"
write_files
# An external datastore may hold a cluster already. RKE2 then takes that one's CAs, but only in the place of older files.
touch -t 200001010000 "$tls"/*-ca.* "$tls"/etcd/*-ca.*
