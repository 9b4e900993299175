{{/* The lines of generated/access.yaml that these values call for, as a JSON list. */}}
{{- define "keywake.grants" -}}
{{- $table := .Files.Get "generated/access.yaml" | fromYaml -}}
{{- $settings := include "keywake.settings" . | fromJson -}}
{{- range $key, $value := include "keywake.pasted" . | fromJson }}{{ if not (hasKey $settings $key) }}{{ $_ := set $settings $key $value }}{{ end }}{{ end -}}
{{- $candidates := concat $table.runtime.replica $table.runtime.http -}}
{{- range $settings.controllers }}{{ $candidates = concat $candidates (get $table.controllers .) }}{{ end -}}
{{- if and $settings.mirrorKinds (has "mirror" $settings.controllers) -}}
{{- range splitList "," $settings.mirrorKinds }}{{ $candidates = concat $candidates (get $table.mirrorKinds .) }}{{ end -}}
{{- end -}}
{{- $grants := list -}}
{{- range $candidates -}}
{{- $applies := true -}}
{{- range $key, $wanted := .when -}}
{{- $on := ternary (not (empty (get $settings $key))) (has $key $table.onByDefault) (hasKey $settings $key) -}}
{{- if ne $on $wanted }}{{ $applies = false }}{{ end -}}
{{- end -}}
{{- if $applies }}{{ $grants = append $grants . }}{{ end -}}
{{- end -}}
{{- range ternary $settings.workloadKinds list (has "workload" $settings.controllers) -}}
{{- $stem := regexReplaceAll "y$" (regexReplaceAll "s$" (lower .kind) "se") "ie" -}}
{{- $grants = append $grants (dict "scope" "served" "group" .group "resource" (.plural | default (print $stem "s")) "verbs" (list "get" "list" "watch" "patch")) -}}
{{- end -}}
{{- toJson $grants -}}
{{- end -}}

{{/* One rule for each resource among the grants of some scopes. Takes (list GRANTS SCOPES). */}}
{{- define "keywake.rules" -}}
{{- $scopes := last . -}}
{{- $verbs := dict -}}
{{- range first . -}}
{{- if has .scope $scopes -}}
{{- $key := printf "%s %s" .group .resource -}}
{{- $_ := set $verbs $key (concat (get $verbs $key | default list) .verbs | uniq | sortAlpha) -}}
{{- end -}}
{{- end -}}
rules:
{{- range $key, $granted := $verbs }}
  - apiGroups: [{{ first (splitList " " $key) | quote }}]
    resources: [{{ last (splitList " " $key) }}]
    verbs: [{{ join ", " $granted }}]
{{- end -}}
{{- end -}}

{{/* A role and its binding to keywake. Takes root, name, rules and, for a Role, namespace. */}}
{{- define "keywake.boundRole" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.name }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "keywake.labels" $.root | nindent 4 }}
{{- if $suffix }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }} }
subjects:
  - kind: ServiceAccount
    name: {{ include "keywake.serviceAccountName" $.root }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- else }}
{{ $.rules }}
{{- end }}
{{- end }}
{{- end -}}
