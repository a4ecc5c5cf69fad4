{{/* What all pods' specs share. Takes (list $ VALUES COMPONENT). */}}
{{- define "slipway.podSpec" -}}
{{- $root := first . }}
{{- $selector := include "slipway.selector" (list $root (last .)) }}
{{- /* Links would look like SLIPWAY_* settings. */ -}}
enableServiceLinks: false
securityContext: {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- with append $root.Values.imagePullSecrets $root.Values.registryLogin | compact | uniq }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- $selector | nindent 8 }}
  {{- end }}
{{- range $key, $value := pick (index . 1) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* What all containers share. Takes (list $ IMAGE NAME RESOURCES). */}}
{{- define "slipway.container" -}}
image: {{ include "slipway.image" (initial .) | quote }}
imagePullPolicy: {{ (index . 1).pullPolicy }}
resources: {{ toJson (last .) }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list VARIABLE SECRET KEY). */}}
{{- define "slipway.secretEnv" -}}
- name: {{ first . }}
  valueFrom: {secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ last . }}}}
{{- end }}

{{/* A stage's values, over the defaults. Takes (list $ PROCESS). */}}
{{- define "slipway.stage" -}}
{{ mergeOverwrite (deepCopy (first .).Values.defaults) (get (first .).Values (last .)) | toYaml }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "slipway.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "slipway.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "slipway.selector" . | nindent 6 }}
{{- end }}

{{/*
All that NATS and etcd share, up to the middle of a StatefulSet's spec. Takes (list $ SERVER).
The number of members is in the selector, which cannot change: new members would form a second cluster.
*/}}
{{- define "slipway.members" -}}
{{- $root := first . }}
{{- $values := get $root.Values (last .) }}
{{- $name := print (include "slipway.name" $root) "-" (last .) }}
{{- $members := toString $values.replicas }}
{{- $installed := lookup "apps/v1" "StatefulSet" $root.Release.Namespace $name | dig "spec" "selector" "matchLabels" "slipway.dev/members" $members }}
{{- if ne $installed $members }}
{{- fail (printf "%s.replicas is %s in this installation and cannot be changed: back up, install anew and restore, as docs/operations.md says" (last .) $installed) }}
{{- end }}
{{- include "slipway.disruptionBudget" . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-members
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- include "slipway.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # No member is ready before it has found the others.
  publishNotReadyAddresses: true
  selector: {{- include "slipway.selector" . | nindent 4 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "slipway.metadata" . | nindent 2 }}
spec:
  serviceName: {{ $name }}-members
  replicas: {{ $members }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "slipway.selector" . | nindent 6 }}
      slipway.dev/members: {{ quote $members }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ $values.storage.size | quote }}}}
        {{- with $values.storage.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
{{- end }}

{{/* Takes (list $ VALUES COMPONENT). With no version among them, a new chart alone restarts nothing. */}}
{{- define "slipway.podLabels" -}}
{{ merge (include "slipway.selector" (list (first .) (last .)) | fromYaml) (index . 1).podLabels | toYaml }}
{{- end }}
