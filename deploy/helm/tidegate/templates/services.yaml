# A node is ready only once it has a fleet, so this name has to list those that are not.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-fleet
  labels: {{- include "tidegate.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.fleet.annotations }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "tidegate.labels" . | nindent 4 }}
  ports:
    - {name: fleet, port: 7946, protocol: TCP}
    - {name: fleet-udp, port: 7946, protocol: UDP}
    - {name: admin, port: 7070}
{{- if include "tidegate.proxies" . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  externalTrafficPolicy: Local # keeps the client's address, which limits count by
  {{- end }}
  selector: {{- include "tidegate.labels" . | nindent 4 }}
  ports:
    - {name: traffic, port: {{ .Values.service.port }}, targetPort: traffic}
{{- else if not (or .Values.service.check .Values.service.grpc) }}
{{- fail "the nodes would serve nothing: set config.upstream, config.routes, service.check or service.grpc" }}
{{- end }}
{{- if or .Values.service.check .Values.service.grpc }}
---
# These ports believe their callers, so they never share the traffic's load balancer.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-check
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  selector: {{- include "tidegate.labels" . | nindent 4 }}
  ports:
    {{- if .Values.service.check }}
    - {name: check, port: 8081}
    {{- end }}
    {{- if .Values.service.grpc }}
    - {name: grpc, port: 8082, appProtocol: kubernetes.io/h2c}
    {{- end }}
{{- end }}
