{{- $onHost := eq .Values.fleet.advertise "host" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-fleet
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel # none is ready before the whole first fleet has met
  minReadySeconds: 10
  selector:
    matchLabels: {{- include "tidegate.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tidegate.labels" . | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (include "tidegate.config" . | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tidegate.labels" $ | nindent 14 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tidegate
          image: {{ required "image.repository is required" .Values.image.repository }}:{{ required "image.tag is required" .Values.image.tag }}
          args: [serve, --config, /etc/tidegate/config/tidegate.yaml, --data-dir, /var/lib/tidegate/data]
          env:
            - name: TIDEGATE_ADVERTISE
              valueFrom: {fieldRef: {fieldPath: {{ ternary "status.hostIP" "status.podIP" $onHost }}}}
            {{- range $key, $needed := dict "token" true "read-token" false "check-token" .Values.service.check "grpc-token" .Values.service.grpc }}
            - name: TIDEGATE_{{ $key | upper | replace "-" "_" }}
              valueFrom: {secretKeyRef: {name: {{ $.Values.secretName | quote }}, key: {{ $key }}, optional: {{ not $needed }}}}
            {{- end }}
          ports:
            - {name: traffic, containerPort: 8080}
            - {name: admin, containerPort: 7070}
            - {name: fleet, containerPort: 7946, protocol: TCP{{ if $onHost }}, hostPort: 7946{{ end }}}
            - {name: fleet-udp, containerPort: 7946, protocol: UDP{{ if $onHost }}, hostPort: 7946{{ end }}}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/tidegate/config, readOnly: true}
            - {name: secret, mountPath: /etc/tidegate/secret, readOnly: true}
            - {name: data, mountPath: /var/lib/tidegate}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name }}}
        - name: secret
          secret: {secretName: {{ .Values.secretName | quote }}, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size }}}
