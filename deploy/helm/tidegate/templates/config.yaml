apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
data:
  tidegate.yaml: | {{- include "tidegate.config" . | nindent 4 }}
  {{- with .Values.rules }}
  rules.yaml: {{ toJson . }}
  {{- end }}
