{{- range $process, $stage := include "slipway.processes" . | fromYaml }}
{{- $this := list $ $process }}
{{- $scaling := (include "slipway.stage" $this | fromYaml).autoscaling }}
{{- $deployment := print (include "slipway.name" $) "-" $process }}
{{- if not $scaling.enabled }}
{{- else if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
{{- fail (printf "the %s's autoscaling.minReplicas is above its maxReplicas" $process) }}
{{- else if eq $.Values.autoscaler.kind "keda" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "slipway.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $deployment }}}
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "set autoscaler.prometheusURL to the Prometheus that KEDA should ask" $.Values.autoscaler.prometheusURL | quote }}
        # Every replica reports the whole queue.
        query: max(slipway_queue_depth{namespace="{{ $.Release.Namespace }}",stage="{{ $stage }}"})
        threshold: {{ quote $scaling.queueDepth }}
{{- else }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "slipway.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $deployment }}}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    - type: External
      external:
        metric:
          name: slipway_queue_depth
          selector: {matchLabels: {stage: {{ $stage }}}}
        target: {type: AverageValue, averageValue: {{ quote $scaling.queueDepth }}}
{{- end }}
{{- end }}
