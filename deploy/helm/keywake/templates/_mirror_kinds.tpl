{{/* The words of a list setting, in lower case and joined by commas. */}}
{{- define "keywake.words" -}}
{{- regexSplit "[\\s,;]+" (include "keywake.text" (. | default "") | lower) -1 | compact | join "," -}}
{{- end -}}

{{/* settings.mirrorKinds as its flag takes it, or nothing. */}}
{{- define "keywake.mirrorKinds" -}}
{{- $known := (.Files.Get "generated/access.yaml" | fromYaml).mirrorKinds | keys | sortAlpha -}}
{{- $settings := .Values.settings | default dict -}}
{{- $kinds := include "keywake.words" $settings.mirrorKinds | splitList "," | compact -}}
{{- if eq (join "," $kinds) "all" }}{{ $kinds = $known }}{{ else if eq (join "," $kinds) "none" }}{{ $kinds = list }}{{ end -}}
{{- range $kinds -}}
{{- if not (has . $known) }}{{ fail (printf "settings.mirrorKinds has %q; choose from %s" . (join ", " $known)) }}{{ end -}}
{{- end -}}
{{- $named := false -}}
{{- range include "keywake.words" $settings.sourceNamespaces | splitList "," -}}
{{- if regexMatch "^[-a-z0-9]+$" . }}{{ $named = true }}{{ end -}}
{{- end -}}
{{- if and $kinds (not $named) -}}
{{- fail "settings.mirrorKinds lets a source hand out keywake's own rights, so it needs settings.sourceNamespaces; name the namespaces that only administrators write to, since a glob such as * does not count" -}}
{{- end -}}
{{- $kinds | uniq | join "," -}}
{{- end -}}

{{/* Further entries of `rules`: what keywake may hand on in the Roles and RoleBindings that it copies. */}}
{{- define "keywake.grantableRules" -}}
{{- $rbac := .Values.rbac -}}
{{- $kinds := include "keywake.mirrorKinds" . | splitList "," -}}
{{- if and (or $rbac.bindClusterRoles $rbac.bindRoles) (not (has "rolebindings" $kinds)) -}}
{{- fail "rbac.bindClusterRoles and rbac.bindRoles need rolebindings in settings.mirrorKinds; add it, or empty them" -}}
{{- end -}}
{{- if and $rbac.mirroredRules (not (has "roles" $kinds)) -}}
{{- fail "rbac.mirroredRules needs roles in settings.mirrorKinds; add it, or empty the list" -}}
{{- end -}}
{{- range $resource, $names := dict "clusterroles" $rbac.bindClusterRoles "roles" $rbac.bindRoles -}}
{{- if $names }}
  - apiGroups: ["rbac.authorization.k8s.io"]
    resources: [{{ $resource }}]
    resourceNames: {{ toJson $names }}
    verbs: [bind]
{{- end -}}
{{- end -}}
{{- range $rbac.mirroredRules -}}
{{- $onRbac := or (has "*" .apiGroups) (has "rbac.authorization.k8s.io" .apiGroups) -}}
{{- if or (has "escalate" .verbs) (has "bind" .verbs) (and $onRbac (has "*" .verbs)) -}}
{{- fail "rbac.mirroredRules may not give keywake escalate or bind, nor the verb * on RBAC's group; list other verbs, and name roles in rbac.bindClusterRoles or rbac.bindRoles" -}}
{{- end }}
  - {{ toJson . }}
{{- end -}}
{{- end -}}
