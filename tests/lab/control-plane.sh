# shellcheck shell=bash
# Source this after apiserver.sh has started a server, then: start_control_plane [FLAG...]. Starts the scheduler and
# all the controllers of a usual cluster, with FLAG... for both. They open no port. Sets CONTROLLERS_PID and SCHEDULER_PID.
start_control_plane() {
    local flags=(--kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false "$@")
    # An emulated node on a busy machine is late with its heartbeats, and must not be taken for lost.
    kube-controller-manager "${flags[@]}" --node-monitor-grace-period 1h --flex-volume-plugin-dir "$API_DIR/flex" \
        --service-account-private-key-file "$API_DIR/key.pem" >"$API_DIR/controllers.log" 2>&1 &
    CONTROLLERS_PID=$!
    kube-scheduler "${flags[@]}" >"$API_DIR/scheduler.log" 2>&1 &
    SCHEDULER_PID=$!
    # The default service account is the first sign that the controllers run.
    for _ in $(seq 900); do
        { kill -0 "$CONTROLLERS_PID" && kill -0 "$SCHEDULER_PID"; } 2>/dev/null || break
        api_answers /api/v1/namespaces/default/serviceaccounts/default && return 0
        sleep 0.5
    done
    tail "$API_DIR/controllers.log" "$API_DIR/scheduler.log" >&2
    return 1
}
