{{/* The flags in reloader.args, as JSON with camel-case keys, so that the roles follow from them as from settings. */}}
{{- define "keywake.pasted" -}}
{{- $flags := dict -}}
{{- $valued := dict -}}
{{- $key := "" -}}
{{- range (.Values.reloader | default dict).args -}}
{{- $value := . -}}
{{- $hasValue := true -}}
{{- if hasPrefix "--" . -}}
{{- $parts := regexSplit "=" (trimPrefix "--" .) 2 -}}
{{- $key = first $parts | lower | replace "-" "_" | camelcase | untitle -}}
{{- $hasValue = eq (len $parts) 2 -}}
{{- $value = last $parts -}}
{{- else if not $key }}{{ fail "reloader.args has an entry that belongs to no flag; give each flag an entry of its own" -}}
{{- end -}}
{{- $value = trim $value | trimAll "\"'" -}}
{{- if not $hasValue }}{{ if not (hasKey $flags $key) }}{{ $_ := set $flags $key true }}{{ end -}}
{{- else -}}
{{- if eq $key "namespaces" -}}
{{- $earlier := get $flags $key -}}
{{- $_ := set $flags $key (concat (ternary $earlier list (kindIs "slice" $earlier)) (regexFindAll "[a-z0-9][-a-z0-9]*" (lower $value) -1)) -}}
{{- else if and (ne $key "namespaceSelector") (regexMatch "^(?i)(false|f|no|n|off|0)$" $value) }}{{ $_ := set $flags $key false -}}
{{- else if $value }}{{ $_ := set $flags $key true -}}
{{- else if not (get $valued $key) }}{{ $_ := set $flags $key false -}}
{{- end -}}
{{- if $value }}{{ $_ := set $valued $key true }}{{ end -}}
{{- $key = "" -}}
{{- end -}}
{{- end -}}
{{- /* A variable's value may be in a Secret, so its name has to do. */ -}}
{{- $variables := dict "KEYWAKE_NAMESPACE_SELECTOR" "namespaceSelector" "KEYWAKE_WEBHOOK_URL" "webhookUrl" "KEYWAKE_ALERT_WEBHOOK_URL" "alertWebhookUrl" "ALERT_WEBHOOK_URL" "alertWebhookUrl" -}}
{{- range .Values.extraEnv }}{{ with get $variables (toString .name) }}{{ $_ := set $flags . true }}{{ end }}{{ end -}}
{{- if hasKey $flags "enableCsiIntegration" }}{{ $_ := set $flags "csi" $flags.enableCsiIntegration }}{{ end -}}
{{- toJson $flags -}}
{{- end -}}

{{/* The only namespaces to serve, as a JSON list. */}}
{{- define "keywake.namespaces" -}}
{{- concat (.Values.namespaces | default list) ((include "keywake.pasted" . | fromJson).namespaces | default list) | uniq | toJson -}}
{{- end -}}
