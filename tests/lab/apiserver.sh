# shellcheck shell=bash
# Source this, then: start_apiserver DIR [FLAG...]. Starts etcd and kube-apiserver on loopback only,
# with throw-away keys made here. Sets KUBECONFIG, ETCD_PID and API_PID.
# API_PORT, ETCD_PORT and PEER_PORT choose the ports. DIR/token holds the administrator's token.
start_apiserver() {
    local peer=http://127.0.0.1:${PEER_PORT:-23800} token
    API_DIR=$1 API_PORT=${API_PORT:-26443} ETCD_URL=http://127.0.0.1:${ETCD_PORT:-23790}
    mkdir -p "$API_DIR"
    openssl ecparam -name prime256v1 -genkey -noout -out "$API_DIR/key.pem"
    # rustls refuses a server certificate that is marked as a CA. The second address is how a guest reaches it.
    openssl req -x509 -key "$API_DIR/key.pem" -subj /CN=lab -addext subjectAltName=IP:127.0.0.1,IP:10.0.2.100 \
        -addext basicConstraints=critical,CA:FALSE -days 2 -out "$API_DIR/cert.pem"
    token=$(openssl rand -hex 16 | tee "$API_DIR/token")
    echo "$token,admin,admin,system:masters" >"$API_DIR/tokens.csv"
    export KUBECONFIG=$API_DIR/kubeconfig
    cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
current-context: lab
clusters: [{name: lab, cluster: {server: "https://127.0.0.1:$API_PORT", certificate-authority: "$API_DIR/cert.pem"}}]
users: [{name: lab, user: {token: "$token"}}]
contexts: [{name: lab, context: {cluster: lab, user: lab}}]
YAML
    etcd --data-dir "$API_DIR/etcd" --unsafe-no-fsync --listen-client-urls "$ETCD_URL" --advertise-client-urls "$ETCD_URL" \
        --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" \
        >"$API_DIR/etcd.log" 2>&1 &
    export ETCD_PID=$!
    start_kube_apiserver "${@:2}"
}

# Starts kube-apiserver alone, and waits until it is ready. Call it again after ending API_PID.
start_kube_apiserver() {
    kube-apiserver --etcd-servers "$ETCD_URL" --bind-address 127.0.0.1 --secure-port "$API_PORT" \
        --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
        --tls-cert-file "$API_DIR/cert.pem" --tls-private-key-file "$API_DIR/key.pem" \
        --token-auth-file "$API_DIR/tokens.csv" --authorization-mode RBAC \
        --service-account-issuer https://127.0.0.1 --service-account-key-file "$API_DIR/key.pem" \
        --service-account-signing-key-file "$API_DIR/key.pem" --service-cluster-ip-range 10.0.0.0/24 \
        --disable-admission-plugins ServiceAccount "$@" >>"$API_DIR/apiserver.log" 2>&1 &
    API_PID=$!
    for _ in $(seq 900); do
        # It is ready a moment before the default namespace exists.
        api_answers /readyz && api_answers /api/v1/namespaces/default && return 0
        kill -0 "$API_PID" 2>/dev/null || break
        sleep 0.2
    done
    tail "$API_DIR/apiserver.log" >&2
    return 1
}

api_answers() {
    curl -fs -o /dev/null --noproxy '*' --cacert "$API_DIR/cert.pem" \
        -H "Authorization: Bearer $(<"$API_DIR/token")" "https://127.0.0.1:$API_PORT$1"
}
