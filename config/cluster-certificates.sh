#!/bin/sh
# Makes the certificate that the machines of one cluster share, unless the folder has it already.
# The authority's key is thrown away, so that no other certificate can ever join.
set -eu
umask 077
mkdir -p "${1:?usage: cluster-certificates.sh FOLDER}"
cd "$1"
[ -e cluster.pem ] && exit 0
trap 'rm -f cluster-ca.key' EXIT

new() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 3650 "$@"; }
new -subj "/CN=mammonode cluster authority" -keyout cluster-ca.key -out cluster-ca.pem \
    -addext "keyUsage=critical,keyCertSign"
new -subj "/CN=mammonode cluster" -keyout cluster.key -out cluster.pem \
    -CA cluster-ca.pem -CAkey cluster-ca.key -addext "basicConstraints=critical,CA:FALSE"
