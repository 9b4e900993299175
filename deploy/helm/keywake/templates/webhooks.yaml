{{- if .Values.admission.enabled }}
{{- $name := include "keywake.fullname" . }}
{{- $self := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "keywake.serviceAccountName" .) }}
{{- range $type, $webhooks := .Files.Get "generated/webhooks.yaml" | fromYaml }}
{{- if get $.Values.admission $type }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ title $type }}WebhookConfiguration
metadata:
  name: {{ $name }}
  labels:
    {{- include "keywake.labels" $ | nindent 4 }}
  annotations:
    keywake.dev/ca-from: {{ $.Release.Namespace }}/keywake-admission-tls
webhooks:
  {{- range $webhooks }}
  {{- $webhook := omit . "path" }}
  {{- $_ := set $webhook "clientConfig" (dict "service" (dict "namespace" $.Release.Namespace "name" $name "port" 9443 "path" .path)) }}
  {{- $_ := set $webhook "timeoutSeconds" $.Values.admission.timeoutSeconds }}
  {{- if not (contains "role" (include "keywake.mirrorKinds" $)) }}
  {{- $rules := list }}
  {{- range .rules }}{{ if not (has "rbac.authorization.k8s.io" .apiGroups) }}{{ $rules = append $rules . }}{{ end }}{{ end }}
  {{- $_ := set $webhook "rules" $rules }}
  {{- end }}
  {{- if eq $type "validating" }}
  {{- $others := dict "name" "not-keywake" "expression" (printf "request.userInfo.username != '%s'" $self) }}
  {{- $_ := set $webhook "matchConditions" (append .matchConditions $others) }}
  {{- end }}
  {{- list $webhook | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
