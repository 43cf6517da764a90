{{- define "shop.pod" -}}
hostNetwork: true
terminationGracePeriodSeconds: 1
volumes: [{name: case, hostPath: {path: {{ quote .Values.directory }}}}]
{{- end }}

{{- define "shop.container" -}}
image: localhost/lab:1
resources: {limits: {memory: 64Mi}}
volumeMounts: [{name: case, mountPath: /case}]
{{- end }}
