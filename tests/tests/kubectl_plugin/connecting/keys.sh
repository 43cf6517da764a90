#!/bin/bash
# Makes the throw-away keys and certificates of these tests in the current directory.
set -euo pipefail

p256() { openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"; }

# sign NAME ISSUER [FLAG...]: a certificate for NAME.key, with the extensions on stdin.
sign() {
    cat >"$1.ext"
    openssl req -new -key "$1.key" -subj "/CN=$1" -out "$1.csr"
    openssl x509 -req -in "$1.csr" -CA "$2.crt" -CAkey "$2.key" -days 2 -extfile "$1.ext" -out "$1.crt" "${@:3}"
}

# self_signed NAME DAYS: a server's certificate that is marked as an authority, as openssl makes them by default.
self_signed() {
    p256 "$1"
    printf 'basicConstraints=critical,CA:TRUE\nsubjectAltName=DNS:%s.test' "$1" >"$1.ext"
    openssl req -new -key "$1.key" -subj "/CN=$1" -out "$1.csr"
    openssl x509 -req -in "$1.csr" -key "$1.key" -days "$2" -extfile "$1.ext" -out "$1.crt"
}

self_signed authority 2
self_signed marked 2
openssl req -x509 -key marked.key -subj /CN=authority -out namesake.crt
self_signed expired -1

p256 middle
sign middle authority <<<basicConstraints=critical,CA:TRUE
p256 chained
sign chained middle <<<extendedKeyUsage=clientAuth
cat middle.crt >>chained.crt
p256 server
sign server middle <<<subjectAltName=DNS:cluster.test,IP:127.0.0.1
cp server.crt server-alone.crt
cat middle.crt >>server.crt

openssl genrsa -traditional -out rsa-pkcs1.key 2048
openssl pkcs8 -topk8 -nocrypt -in rsa-pkcs1.key -out rsa-pkcs8.key
# This one has a block of parameters before the key.
openssl ecparam -name prime256v1 -genkey -out ec-sec1.key
p256 ec-pkcs8
openssl ecparam -name secp384r1 -genkey -noout -out p384.key
openssl genpkey -algorithm ed25519 -out ed25519.key
for name in rsa-pkcs1 rsa-pkcs8 ec-sec1 ec-pkcs8 p384 ed25519; do
    sign "$name" authority <<<extendedKeyUsage=clientAuth
done

# openssl makes version 1 when there are no extensions. From 3.2 on it always adds some, unless it is told not to.
p256 version-1
openssl req -new -key version-1.key -subj /CN=version-1 -out version-1.csr
openssl x509 -req -in version-1.csr -CA authority.crt -CAkey authority.key -days 2 -out version-1.crt
if ! openssl x509 -in version-1.crt -noout -text | grep 'Version: 1 '; then
    openssl req -x509v1 -in version-1.csr -CA authority.crt -CAkey authority.key -days 2 -config /dev/null \
        -out version-1.crt
    openssl x509 -in version-1.crt -noout -text | grep 'Version: 1 '
fi
