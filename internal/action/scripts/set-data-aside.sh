# Readies a halted server to join a restored cluster. The caller defines write_record.
. ./once.sh
. ./set-aside.sh
rm -f "$server/db/reset-flag"
write_record
