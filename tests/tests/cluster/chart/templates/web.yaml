apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      {{- include "shop.pod" . | nindent 6 }}
      containers:
        - name: app
          command: [sh, -c, {{ quote .Values.script }}]
          {{- include "shop.container" . | nindent 10 }}
          {{- if not .Values.becomesReady }}
          readinessProbe: {exec: {command: [workload]}, initialDelaySeconds: 3600}
          {{- end }}
          {{- with .Values.secret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
