# Creates the group and the user etcd, unless $root/etc lists them.
grep -q ^etcd: "${root?}/etc/group" || groupadd --system etcd
grep -q ^etcd: "$root/etc/passwd" || useradd --system --no-create-home --shell /sbin/nologin --gid etcd etcd
