{{- with include "keywake.destinations" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "keywake.fullname" $ }}-destinations
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "keywake.labels" $ | nindent 4 }}
data:
  destinations.yaml: |
    {{- . | nindent 4 }}
{{- end }}
