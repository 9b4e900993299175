{{- if and (include "keywake.namespaces" . | fromJsonArray) .Values.rbac.triggerSubjects }}
{{- fail "with namespaces, keywake cannot check Kubernetes tokens; use http.tokenSecret, not rbac.triggerSubjects" }}
{{- end }}
{{- if and .Values.rbac.triggerSubjects (not .Values.rbac.create) }}
{{- fail "rbac.create is off, so rbac.triggerSubjects would get no role; turn it on, or bind them yourself" }}
{{- end }}
{{- if and .Values.rbac.create (not (include "keywake.namespaces" . | fromJsonArray)) }}
{{- $name := print (include "keywake.fullname" .) "-trigger" }}
{{- $resources := list "all" }}
{{- range include "keywake.grants" . | fromJsonArray }}
{{- if and (or (eq .scope "served") (eq .group "keywake.dev")) (has "watch" .verbs) (ne .resource "namespaces") }}
{{- $resources = append $resources .resource }}
{{- end }}
{{- end }}
# Lets a CI job call keywake. Kubernetes knows neither verb, so this gives no access to any object.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "keywake.labels" . | nindent 4 }}
rules:
  - apiGroups: [keywake.dev]
    resources:
      {{- $resources | uniq | sortAlpha | toYaml | nindent 6 }}
    verbs: [trigger, trace]
{{- with .Values.rbac.triggerSubjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "keywake.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
