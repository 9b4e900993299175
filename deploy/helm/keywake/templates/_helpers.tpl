{{/* Short enough for a suffix. */}}
{{- define "keywake.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-keywake" .Release.Name) (contains "keywake" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "keywake.selectorLabels" -}}
app.kubernetes.io/name: keywake
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "keywake.labels" -}}
{{ include "keywake.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/component: operator
app.kubernetes.io/part-of: keywake
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end -}}

{{/* The standard labels and the user's, which win. Takes (list ROOT LABELS). */}}
{{- define "keywake.labelsWith" -}}
{{- merge (dict) (last . | default dict) (include "keywake.labels" (first .) | fromYaml) | toYaml -}}
{{- end -}}

{{/* The metadata of most objects. */}}
{{- define "keywake.metadata" -}}
name: {{ include "keywake.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "keywake.labels" . | nindent 2 }}
{{- end -}}

{{- define "keywake.serviceAccountName" -}}
{{- if and (not .Values.serviceAccount.create) (not .Values.serviceAccount.name) -}}
{{- fail "serviceAccount.create is off, so name an existing one in serviceAccount.name" -}}
{{- end -}}
{{- .Values.serviceAccount.name | default (include "keywake.fullname" .) -}}
{{- end -}}

{{- define "keywake.image" -}}
{{- $image := .Values.image -}}
{{- if regexMatch ":[^/]*$" $image.repository -}}
{{- fail (printf "image.repository %q ends in a tag; put that in image.tag" $image.repository) -}}
{{- end -}}
{{- if and (kindIs "float64" $image.tag) (contains "." (toJson $image.tag)) -}}
{{- fail (printf "image.tag was read as the number %v, which drops a final 0; put it in quotes" $image.tag) -}}
{{- end -}}
{{- if $image.digest -}}
{{- printf "%s@%s" $image.repository $image.digest -}}
{{- else -}}
{{- printf "%s:%s" $image.repository (include "keywake.text" ($image.tag | default .Chart.AppVersion)) -}}
{{- end -}}
{{- end -}}

{{/* A value as a flag takes it. Numbers go through JSON, which does not write 1000000 as 1e+06. */}}
{{- define "keywake.text" -}}
{{- if and (kindIs "slice" .) (not (and . (kindIs "map" (first .)))) }}{{ join "," . }}{{ else if kindIs "string" . }}{{ . }}{{ else }}{{ toJson . }}{{ end -}}
{{- end -}}

{{/* Every flag of `keywake run`, as JSON with camel-case keys. Both the arguments and the roles follow from it. */}}
{{- define "keywake.settings" -}}
{{- $settings := dict "listen" ":8080" "systemNamespace" .Release.Namespace "rotationHooks" false -}}
{{- range $key, $value := .Values.settings -}}
{{- if include "keywake.text" $value }}{{ $_ := set $settings $key $value }}
{{- else if eq $key "compat" }}{{ $_ := set $settings $key "none" }}
{{- else if eq $key "sourceNamespaces" }}{{ fail "settings.sourceNamespaces is empty, which would allow all; list some, or leave it out" }}
{{- end -}}
{{- end -}}
{{- range $key, $words := .Files.Get "generated/choices.yaml" | fromYaml -}}
{{- $word := get $settings $key -}}
{{- if and $word (not (has (lower (trim $word)) $words)) }}{{ fail (printf "settings.%s is %q; choose from %s" $key $word (join ", " $words)) }}{{ end -}}
{{- end -}}
{{- with include "keywake.mirrorKinds" . }}{{ $_ := set $settings "mirrorKinds" . }}{{ else }}{{ $_ := unset $settings "mirrorKinds" }}{{ end -}}
{{- $enabled := list -}}
{{- range $name, $on := .Values.controllers }}{{ if $on }}{{ $enabled = append $enabled $name }}{{ end }}{{ end -}}
{{- if .Values.admission.enabled -}}
{{- if (include "keywake.namespaces" . | fromJsonArray) }}{{ fail "admission needs cluster-wide rights; turn it off, or leave namespaces empty" }}{{ end -}}
{{- if semverCompare "<1.28.0-0" .Capabilities.KubeVersion.Version }}{{ fail "admission needs the match conditions of Kubernetes 1.28 or later" }}{{ end -}}
{{- if eq (int .Values.admission.port) 8080 }}{{ fail "admission.port cannot be 8080, where keywake serves HTTP; choose another" }}{{ end -}}
{{- $enabled = concat $enabled (list "ca-bundle" "serving-certificate") | uniq | sortAlpha -}}
{{- $_ := set $settings "admissionListen" (printf ":%d" (int .Values.admission.port)) -}}
{{- $_ := set $settings "admissionNames" (printf "%s.%s.svc" (include "keywake.fullname" .) .Release.Namespace) -}}
{{- end -}}
{{- if include "keywake.destinations" . -}}
{{- $enabled = append $enabled "notification" | uniq | sortAlpha -}}
{{- $_ := set $settings "notifyFile" "/etc/keywake/notify/destinations.yaml" -}}
{{- end -}}
{{- $pasted := include "keywake.pasted" . | fromJson -}}
{{- if or $pasted.webhookUrl $pasted.alertWebhookUrl }}{{ $enabled = append $enabled "notification" | uniq | sortAlpha }}{{ end -}}
{{- if not $enabled }}{{ fail "every controller is off; turn one on under controllers" }}{{ end -}}
{{- $_ := set $settings "controllers" $enabled -}}
{{- with (include "keywake.namespaces" . | fromJsonArray) }}{{ $_ := set $settings "namespaces" (uniq .) }}{{ end -}}
{{- if .Values.http.tokenSecret }}{{ $_ := set $settings "tokenFile" "/etc/keywake/token/token" }}{{ end -}}
{{- if .Values.http.tlsSecret -}}
{{- $_ := set $settings "tlsCertFile" "/etc/keywake/tls/tls.crt" -}}
{{- $_ := set $settings "tlsKeyFile" "/etc/keywake/tls/tls.key" -}}
{{- end -}}
{{- toJson $settings -}}
{{- end -}}

{{/* The file of destinations, or nothing. With --reuse-values an upgrade may have no `notifications` at all. */}}
{{- define "keywake.destinations" -}}
{{- with (.Values.notifications | default dict).destinations }}{{ dict "destinations" . | toYaml }}{{ end -}}
{{- end -}}

{{- define "keywake.scheme" -}}
{{- if .Values.http.tlsSecret }}https{{ else }}http{{ end -}}
{{- end -}}
