rules:
{{- range $i, $q := .Quotas}}
  - name: q{{$i}}
    key: {{$.Key}}
    limit: {{$q.Count}}/{{$q.Unit}}
    {{$.Terms}}
{{- end}}
