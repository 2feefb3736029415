{{- define "tidegate.labels" -}}
app.kubernetes.io/name: tidegate
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* The settings file: the user's, under what the chart's ports and volumes depend on. */}}
{{- define "tidegate.config" -}}
{{- $own := dict "region" .Values.region "admin" ":7070" "cluster" ":7946" "secret_file" "/etc/tidegate/secret/secret" }}
{{- $_ := set $own "join" (prepend .Values.fleet.join (printf "%s-fleet.%s.svc:7946" .Release.Name .Release.Namespace)) }}
{{- if not .Values.fleet.join }}{{ $_ = set $own "expect" (int .Values.replicas) }}{{ end }}
{{- if include "tidegate.proxies" . }}{{ $_ = set $own "listen" ":8080" }}{{ end }}
{{- if .Values.rules }}{{ $_ = set $own "rules" "rules.yaml" }}{{ end }}
{{- if .Values.service.check }}{{ $_ = set $own "check" ":8081" }}{{ end }}
{{- if .Values.service.grpc }}{{ $_ = set $own "grpc" ":8082" }}{{ end }}
{{- range $name := concat (keys $own) (list "name" "advertise" "data_dir") }}
{{- if hasKey $.Values.config $name }}{{ fail (printf "config.%s is the chart's to set; see values.yaml" $name) }}{{ end }}
{{- end }}
{{- toYaml (merge $own .Values.config) }}
{{- end }}

{{- define "tidegate.proxies" -}}
{{- if or .Values.config.upstream .Values.config.routes }}true{{ end }}
{{- end }}
