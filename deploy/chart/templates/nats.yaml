{{- $this := list . "nats" }}
{{- if include "slipway.bundled" $this }}
{{- $nats := .Values.nats }}
{{- $config := include "slipway.natsConfig" . }}
{{- $secret := (include "slipway.login" $this | fromYaml).secret -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "slipway.metadata" $this | nindent 2 }}
data:
  nats.conf: | {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "slipway.metadata" $this | nindent 2 }}
  annotations: {{ toJson $nats.service.annotations }}
spec:
  type: {{ $nats.service.type }}
  selector: {{- include "slipway.selector" $this | nindent 4 }}
  ports:
    - {name: client, port: 4222, targetPort: client, appProtocol: tcp}
---
{{ include "slipway.members" $this }}
  template:
    metadata:
      labels:
        {{- include "slipway.podLabels" (list . $nats "nats") | nindent 8 }}
        slipway.dev/members: {{ quote $nats.replicas }}
      annotations: {{ merge (dict "checksum/config" (print $config $nats.extraNames | sha256sum)) $nats.podAnnotations | toJson }}
    spec:
      {{- include "slipway.podSpec" (list . $nats "nats") | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: nats
          {{- include "slipway.container" (list . $nats.image "slipway-nats" $nats.resources) | nindent 10 }}
          args: [--config, /etc/nats-config/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- include "slipway.natsPassword" (list "PASSWORD" $secret) | nindent 12 }}
            {{- range $tenant, $_ := .Values.tenants }}
            {{- include "slipway.natsPassword" (list (include "slipway.tenantVariable" $tenant) (include "slipway.tenantSecret" (list $ $tenant))) | nindent 12 }}
            {{- end }}
          ports:
            - {name: client, containerPort: 4222}
            - {name: peer, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # Ready means caught up, so that a rollout never takes a second member away too soon.
          readinessProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 10
          livenessProbe:
            tcpSocket: {port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: config, mountPath: /etc/nats-config, readOnly: true}
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: {{ include "slipway.name" . }}-nats}
        - name: tls
          secret:
            secretName: {{ quote $secret }}
            items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
{{- end }}
