# The resource that the example operator reconciles, and all the access that it needs.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pythonenvironments.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: PythonEnvironment, plural: pythonenvironments, shortNames: [pyenv]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [requirements]
              properties:
                requirements: {type: array, minItems: 1, items: {type: string}}
                memoryMiB: {type: integer, minimum: 1, maximum: 1048576, default: 512}
                timeoutSeconds: {type: integer, minimum: 1, maximum: 86400, default: 600}
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string, pattern: '^[A-Za-z]+$'}
                      message: {type: string, maxLength: 32768}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pip-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pip-operator
rules:
  - {apiGroups: [example.com], resources: [pythonenvironments], verbs: [get, list, watch]}
  - {apiGroups: [example.com], resources: [pythonenvironments/status], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: pip-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pip-operator}
subjects:
  - {kind: ServiceAccount, name: pip-operator}
