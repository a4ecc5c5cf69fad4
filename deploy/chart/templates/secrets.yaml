{{- /* What is generated is read back at each upgrade. One file has it all, since tenants get NATS's authority. */}}
{{- $name := include "slipway.name" . }}
{{- $namespace := .Release.Namespace }}
{{- $secrets := dict }}

{{- if not .Values.api.existingSecret }}
{{- $kept := (lookup "v1" "Secret" $namespace (print $name "-api")).data | default dict }}
{{- $_ := set $secrets "api" (dict "token" ($kept.token | default (randAlphaNum 40 | b64enc))) }}
{{- end }}

{{- range $server := list "nats" "etcd" }}
{{- $values := get $.Values $server }}
{{- if and (include "slipway.bundled" (list $ $server)) (not $values.existingSecret) }}
{{- $host := print $name "-" $server }}
{{- $data := (lookup "v1" "Secret" $namespace $host).data | default dict }}
{{- $names := concat (list "localhost" $host (print $host "." $namespace) (print $host "." $namespace ".svc") (print $host "." $namespace ".svc.cluster.local") (print "*." $host "-members." $namespace ".svc")) ($values.extraNames | default list) }}
{{- /* Each server has an authority of its own. It is kept, so that new names need no new trust. */}}
{{- if not (hasKey $data "ca.key") }}
{{- $ca := genCAWithKey (print $host "-ca") 3650 (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) }}
{{- end }}
{{- if or (not (hasKey $data "tls.crt")) (ne (get $data "names") (join "," $names | b64enc)) }}
{{- $pair := genSignedCertWithKey $host (list "127.0.0.1") $names 3650 (buildCustomCert (get $data "ca.crt") (get $data "ca.key")) (genPrivateKey "ecdsa") }}
{{- $data = merge (dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) "names" (join "," $names | b64enc)) $data }}
{{- end }}
{{- if eq $server "nats" }}
{{- $_ := set $data "password" ($data.password | default (randAlphaNum 40 | b64enc)) }}
{{- end }}
{{- $_ := set $secrets $server $data }}
{{- end }}
{{- end }}

{{- if and .Values.tenants .Values.nats.external.url }}
{{- fail "tenants are users of the bundled NATS: with nats.external, make them there, as docs/operations.md says" }}
{{- end }}
{{- range $tenant, $values := .Values.tenants }}
{{- if not $values.existingSecret }}
{{- $kept := (lookup "v1" "Secret" $namespace (include "slipway.tenantSecret" (list $ $tenant))).data | default dict }}
{{- $data := dict "url" (printf "tls://%s-nats.%s.svc:4222" $name $namespace | b64enc) "username" (b64enc $tenant) "password" ($kept.password | default (randAlphaNum 40 | b64enc)) }}
{{- $nats := $secrets.nats | default (lookup "v1" "Secret" $namespace ($.Values.nats.existingSecret | default (print $name "-nats"))).data | default dict }}
{{- $_ := set $secrets (print "nats-user-" $tenant) (merge $data (pick $nats "ca.crt")) }}
{{- end }}
{{- end }}

{{- range $component, $data := $secrets }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "slipway.metadata" (list $ $component) | nindent 2 }}
type: Opaque
data: {{- toYaml $data | nindent 2 }}
{{- end }}
