{{- if .Values.networkPolicy.enabled }}
{{- $open := .Values.networkPolicy }}
{{- $processes := include "slipway.processes" . | fromYaml | keys | sortAlpha }}
{{- $pods := dict }}
{{- range concat $processes (list "nats" "etcd") }}
{{- $_ := set $pods . (dict "podSelector" (dict "matchLabels" (include "slipway.selector" (list $ .) | fromYaml))) }}
{{- end }}
{{- $stages := list }}
{{- range $processes }}{{ $stages = append $stages (get $pods .) }}{{ end }}

{{- /* Each component's open ports, and who may reach them. An empty list is anyone. */}}
{{- $ports := dict }}
{{- range $processes }}{{ $_ := set $ports . (dict "7421" $open.metricsFrom) }}{{ end }}
{{- $_ := set $ports.planner "7420" $open.apiFrom }}
{{- if include "slipway.webhook" . }}{{ $_ := set $ports.planner "9443" $open.webhookFrom }}{{ end }}
{{- if include "slipway.bundled" (list . "nats") }}
{{- $clients := $stages }}
{{- if .Values.tenants }}{{ $clients = ternary list (concat $stages $open.natsFrom) (empty $open.natsFrom) }}{{ end }}
{{- $_ := set $ports "nats" (dict "4222" $clients "6222" (list $pods.nats)) }}
{{- end }}
{{- if include "slipway.bundled" (list . "etcd") }}
{{- $_ := set $ports "etcd" (dict "2379" $stages "2380" (list $pods.etcd)) }}
{{- if or .Values.monitoring.podMonitor $open.metricsFrom }}{{ $_ := set $ports.etcd "2381" $open.metricsFrom }}{{ end }}
{{- end }}

{{- range $component, $rules := $ports }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "slipway.metadata" (list $ $component) | nindent 2 }}
spec:
  {{- get $pods $component | toYaml | nindent 2 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port, $from := $rules }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with $from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
