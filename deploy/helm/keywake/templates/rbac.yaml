{{- if .Values.rbac.create }}
{{- $name := include "keywake.fullname" . }}
{{- $grants := include "keywake.grants" . | fromJsonArray }}

{{- $rules := include "keywake.rules" (list $grants (list "own")) }}
{{- include "keywake.boundRole" (dict "root" . "name" (print $name "-own") "namespace" .Release.Namespace "rules" $rules) }}

{{- range include "keywake.namespaces" . | fromJsonArray }}
{{- $rules := include "keywake.rules" (list $grants (list "served")) }}
{{- $rules = print $rules (include "keywake.grantableRules" $) }}
{{- include "keywake.boundRole" (dict "root" $ "name" $name "namespace" . "rules" $rules) }}
{{- else }}
{{- $rules := include "keywake.rules" (list $grants (list "served" "cluster")) }}
{{- $rules = print $rules (include "keywake.grantableRules" $) }}
{{- include "keywake.boundRole" (dict "root" $ "name" $name "rules" $rules) }}
{{- end }}
{{- end }}
