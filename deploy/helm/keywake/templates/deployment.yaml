{{- $scheme := include "keywake.scheme" . | upper }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- range $name, $secret := dict "token" .Values.http.tokenSecret "tls" .Values.http.tlsSecret }}
{{- if $secret }}
{{- $volumes = append $volumes (dict "name" $name "secret" (dict "secretName" $secret)) }}
{{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/etc/keywake/" $name) "readOnly" true) }}
{{- end }}
{{- end }}
{{- $annotations := .Values.podAnnotations | default dict }}
{{- with include "keywake.destinations" . }}
{{- $volumes = append $volumes (dict "name" "notify" "configMap" (dict "name" (print (include "keywake.fullname" $) "-destinations"))) }}
{{- $mounts = append $mounts (dict "name" "notify" "mountPath" "/etc/keywake/notify" "readOnly" true) }}
{{- /* The file is read at start-up, so a change has to replace the pods. */}}
{{- $annotations = merge (dict "checksum/destinations" (sha256sum .)) $annotations }}
{{- end }}
{{- range $key, $_ := include "keywake.selectorLabels" . | fromYaml }}
{{- if hasKey ($.Values.podLabels | default dict) $key }}{{ fail (printf "podLabels cannot set %s, which selects the pods; leave it out" $key) }}{{ end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "keywake.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "keywake.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "keywake.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "keywake.serviceAccountName" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      containers:
        - name: keywake
          image: {{ include "keywake.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            {{- range (.Values.reloader | default dict).args }}
            - {{ toJson . }}
            {{- end }}
            {{- range $key, $value := include "keywake.settings" . | fromJson }}
            - {{ printf "--%s=%s" (kebabcase $key) (include "keywake.text" $value) | quote }}
            {{- end }}
          ports:
            - { name: http, containerPort: 8080 }
            {{- if .Values.admission.enabled }}
            - { name: admission, containerPort: {{ .Values.admission.port }} }
            {{- end }}
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
            failureThreshold: 6
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          # It keeps answering until the Service has stopped sending requests.
          lifecycle:
            preStop: { sleep: { seconds: 2 } }
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $field, $value := dict "env" .Values.extraEnv "resources" .Values.resources "securityContext" .Values.securityContext "volumeMounts" $mounts }}
          {{- if $value }}
          {{- dict $field $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
      {{- $fields := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
      {{- range $field, $value := merge (dict "securityContext" .Values.podSecurityContext "volumes" $volumes) $fields }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "keywake.selectorLabels" . | nindent 14 }}
      {{- end }}
