{{- $this := list . "etcd" }}
{{- if include "slipway.bundled" $this }}
{{- $etcd := .Values.etcd }}
{{- $name := print (include "slipway.name" .) "-etcd" }}
{{- $domain := printf "%s-members.%s.svc" $name .Release.Namespace }}
{{- $members := list }}
{{- range until (int $etcd.replicas) }}
{{- $members = append $members (printf "%s-%d=https://%s-%d.%s:2380" $name . $name . $domain) }}
{{- end }}
{{- include "slipway.members" $this }}
  template:
    metadata:
      labels:
        {{- include "slipway.podLabels" (list . $etcd "etcd") | nindent 8 }}
        slipway.dev/members: {{ quote $etcd.replicas }}
      annotations: {{ toJson $etcd.podAnnotations }}
    spec:
      {{- include "slipway.podSpec" (list . $etcd "etcd") | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: etcd
          {{- include "slipway.container" (list . $etcd.image "slipway-etcd" $etcd.resources) | nindent 10 }}
          command:
            - /usr/local/bin/etcd
            - --name=$(POD_NAME)
            - --data-dir=/data/etcd
            - --listen-client-urls=https://0.0.0.0:2379
            - --advertise-client-urls=https://$(POD_NAME).{{ $domain }}:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --initial-advertise-peer-urls=https://$(POD_NAME).{{ $domain }}:2380
            - --initial-cluster={{ join "," $members }}
            - --initial-cluster-token={{ include "slipway.globalName" . }}
            - --listen-metrics-urls=http://0.0.0.0:2381
            {{- range list "" "peer-" }}
            - --{{ . }}client-cert-auth
            - --{{ . }}trusted-ca-file=/etc/etcd-tls/ca.crt
            - --{{ . }}cert-file=/etc/etcd-tls/tls.crt
            - --{{ . }}key-file=/etc/etcd-tls/tls.key
            {{- end }}
            # The authority signs for nothing else, and a new pod's address reaches DNS late.
            - --peer-skip-client-san-verification
            - --auto-compaction-mode=periodic
            - --auto-compaction-retention=10m
            - --quota-backend-bytes={{ int64 $etcd.quotaBytes }}
            - --log-level=warn
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: metrics, containerPort: 2381}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 10
          # A large database takes its time to open.
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: tls, mountPath: /etc/etcd-tls, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: tls
          secret:
            secretName: {{ (include "slipway.login" $this | fromYaml).secret | quote }}
            items: [{key: ca.crt, path: ca.crt}, {key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
{{- end }}
