{{- if .Values.hook }}
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    spec:
      {{- include "shop.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          command: [sh, -c, {{ quote .Values.hook }}]
          {{- include "shop.container" . | nindent 10 }}
{{- end }}
