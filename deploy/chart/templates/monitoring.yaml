{{- define "slipway.monitoringMetadata" -}}
{{- $metadata := include "slipway.metadata" . | fromYaml }}
{{- $_ := merge $metadata.labels (first .).Values.monitoring.labels }}
{{- if eq (last .) "dashboard" }}{{ $_ := merge $metadata.labels (dict "grafana_dashboard" "1") }}{{ end }}
{{- toYaml $metadata }}
{{- end }}

{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "slipway.monitoringMetadata" (list . "stages") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- omit (include "slipway.selector" (list . "any") | fromYaml) "app.kubernetes.io/component" | toYaml | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: {{ include "slipway.processes" . | fromYaml | keys | sortAlpha | toJson }}}
  podMetricsEndpoints:
    - port: metrics
      {{- with $monitoring.tlsSecret }}
      scheme: https
      tlsConfig:
        ca: {secret: {name: {{ quote . }}, key: ca.crt}}
        serverName: {{ include "slipway.name" $ }}-metrics.{{ $.Release.Namespace }}.svc
      {{- end }}
{{- if include "slipway.bundled" (list . "etcd") }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "slipway.monitoringMetadata" (list . "etcd") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "slipway.selector" (list . "etcd") | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
{{- end }}

{{- if $monitoring.modelPodMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "slipway.monitoringMetadata" (list . "models") | nindent 2 }}
spec:
  {{- with dig "scope" "namespaces" list .Values.config }}
  namespaceSelector: {matchNames: {{ toJson . }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchLabels: {slipway.dev/metrics: "true"}
  podMetricsEndpoints:
    # Every model pod has this port. The annotation says on which the metrics are.
    - port: http
      relabelings:
        - {action: replace, sourceLabels: [__address__, __meta_kubernetes_pod_annotation_prometheus_io_port], regex: '(.+):\d+;(\d+)', replacement: '$1:$2', targetLabel: __address__}
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_annotation_prometheus_io_path], regex: (.+), targetLabel: __metrics_path__}
{{- end }}

{{- if $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "slipway.monitoringMetadata" (list . "alerts") | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "slipway.monitoringMetadata" (list . "dashboard") | nindent 2 }}
data:
  slipway.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
