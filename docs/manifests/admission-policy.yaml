# Adds the sidecar to each new pod that has the label `whykilled/inject: "true"`.
# Set the `image` variable below before you apply this file. A pod does not start if that image cannot be pulled.
#
# On Kubernetes 1.34 the API server needs these two flags:
#   --feature-gates=MutatingAdmissionPolicy=true
#   --runtime-config=admissionregistration.k8s.io/v1beta1=true
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: whykilled
spec:
  # If an expression fails, the pod is created without the sidecar.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: name-is-free
      expression: >-
        !(object.spec.containers + object.spec.?initContainers.orValue([]) + object.spec.?volumes.orValue([]))
          .exists(each, each.name == "whykilled")
    - name: not-windows
      expression: >-
        object.spec.?os.?name.orValue("") != "windows"
        && object.spec.?nodeSelector[?"kubernetes.io/os"].orValue("") != "windows"
        && !(object.spec.containers + [object.spec])
          .exists(each, each.?securityContext.?windowsOptions.?hostProcess.orValue(false))
    - name: needs-no-pid-1
      expression: >-
        !object.spec.containers.exists(c, c.?command[?0].orValue("").matches("^(/usr)?/sbin/init$|^/init$|/systemd$"))
    # The API server rejects a pod that has both shareProcessNamespace and hostPID.
    - name: not-host-pid
      expression: '!object.spec.?hostPID.orValue(false)'
    # A mirror pod is only the API's copy of a static pod, so changing it has no effect on what runs.
    - name: not-a-mirror
      expression: '!object.metadata.?annotations[?"kubernetes.io/config.mirror"].hasValue()'
  variables:
    - name: image
      expression: '"whykilled:0.1.0"'
    # Extra options for `whykilled watch`, such as ["--guard"].
    - name: options
      expression: '[]'
    - name: all
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
    # The sidecar copies the user of kubectl's default container, or else of the first container whose uid is known.
    - name: candidates
      expression: >-
        object.spec.containers.filter(c,
          c.name == object.metadata.?annotations[?"kubectl.kubernetes.io/default-container"].orValue(""))
        + object.spec.containers
    - name: theirs
      expression: >-
        (variables.candidates.filter(c,
          c.?securityContext.?runAsUser.hasValue() || object.spec.?securityContext.?runAsUser.hasValue())
        + variables.candidates)[0].?securityContext.orValue({})
    # To watch a root container, the sidecar needs that container's capabilities. The sidecar is never privileged.
    - name: copiesCapabilities
      expression: >-
        variables.theirs.?runAsUser.orValue(object.spec.?securityContext.?runAsUser.orValue(-1)) == 0
        && !variables.theirs.?privileged.orValue(false)
        && !variables.theirs.?capabilities.?add.orValue([]).exists(name, name.matches("(?i)^(CAP_)?(SYS_ADMIN|ALL)$"))
    - name: securityContext
      expression: >-
        {
          ?"runAsNonRoot": variables.theirs.?runAsNonRoot,
          ?"runAsUser": variables.theirs.?runAsUser,
          ?"runAsGroup": variables.theirs.?runAsGroup,
          ?"seLinuxOptions": variables.theirs.?seLinuxOptions,
          "allowPrivilegeEscalation": dyn(false),
          "readOnlyRootFilesystem": dyn(true),
          ?"capabilities": variables.copiesCapabilities
            ? variables.theirs.?capabilities : optional.of(dyn({"drop": ["ALL"]})),
          ?"appArmorProfile": object.spec.?securityContext.?appArmorProfile.?type.orValue("") == "Localhost"
            ? optional.of(dyn({"type": "RuntimeDefault"})) : optional.none(),
          "seccompProfile": dyn({"type": "RuntimeDefault"})
        }
    # The sidecar gets a CPU limit only if every other container has one, as a quota may require.
    # A pod of the QoS class Guaranteed keeps that class.
    - name: isGuaranteed
      expression: >-
        variables.all.all(c, ["cpu", "memory"].all(name,
          c.?resources.?limits[?name].hasValue() && c.?resources.?requests[?name] == c.?resources.?limits[?name]))
    - name: resources
      expression: >-
        {
          "requests": {"cpu": variables.isGuaranteed ? "100m" : "10m", "memory": "32Mi"},
          "limits": variables.all.all(c, c.?resources.?limits.?cpu.hasValue())
            ? {"cpu": "100m", "memory": "32Mi"} : {"memory": "32Mi"}
        }
    # The sidecar listens on the first of these ports that the pod does not mention. With hostNetwork it opens no port.
    - name: ports
      expression: >-
        object.spec.?hostNetwork.orValue(false) ? [] :
        [9464, 9465, 9466, 9467].filter(port, !variables.all.exists(c,
          c.?ports.orValue([]).exists(p, p.containerPort == port || p.?name.orValue("") == "whykilled")
          || (c.?command.orValue([]) + c.?args.orValue([])).exists(word, word.contains(string(port)))
          || c.?env.orValue([]).exists(e, e.?value.orValue("").contains(
            e.name == "OTEL_METRICS_EXPORTER" && port == 9464 ? "prometheus" : string(port)))))
    - name: listens
      expression: size(variables.ports) > 0
    - name: sidecar
      expression: >-
        {
          "name": dyn("whykilled"),
          "image": dyn(variables.image),
          "restartPolicy": dyn("Always"),
          "args": dyn(["watch"] + (variables.listens ? ["--listen", ":" + string(variables.ports[0])] : [])
            + ["--state-dir", "/state/whykilled", "--log-format", "json"] + variables.options),
          "ports": dyn(variables.listens ? [{"name": dyn("whykilled"), "containerPort": dyn(variables.ports[0])}] : []),
          ?"livenessProbe": variables.listens ? optional.of(dyn({
            "httpGet": dyn({"path": "/healthz", "port": "whykilled"}),
            "periodSeconds": dyn(30),
            "timeoutSeconds": dyn(5)
          })) : optional.none(),
          "resources": size(object.spec.?resources.orValue({})) > 0 ? dyn({}) : dyn(variables.resources),
          "securityContext": dyn(variables.securityContext),
          "volumeMounts": dyn([{"name": "whykilled", "mountPath": "/state"}])
        }
    - name: volume
      expression: '{"name": dyn("whykilled"), "emptyDir": dyn({})}'
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [
            has(object.spec.initContainers)
              ? JSONPatch{op: "add", path: "/spec/initContainers/0", value: variables.sidecar}
              : JSONPatch{op: "add", path: "/spec/initContainers", value: [variables.sidecar]},
            has(object.spec.volumes)
              ? JSONPatch{op: "add", path: "/spec/volumes/-", value: variables.volume}
              : JSONPatch{op: "add", path: "/spec/volumes", value: [variables.volume]},
            JSONPatch{op: "add", path: "/spec/shareProcessNamespace", value: true}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: whykilled
spec:
  policyName: whykilled
  matchResources:
    objectSelector:
      matchLabels:
        whykilled/inject: "true"
