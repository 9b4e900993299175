# Written by scripts/generate; do not edit.
validating:
  - name: annotations.keywake.dev
    path: /validate
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    rules:
      - {apiGroups: [''], apiVersions: ['*'], resources: [secrets, configmaps, namespaces, serviceaccounts], operations: [CREATE, UPDATE]}
      - {apiGroups: [apps], apiVersions: ['*'], resources: [deployments, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
      - {apiGroups: [apps.openshift.io], apiVersions: ['*'], resources: [deploymentconfigs], operations: [CREATE, UPDATE]}
      - {apiGroups: [argoproj.io], apiVersions: ['*'], resources: [rollouts], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch], apiVersions: ['*'], resources: [cronjobs, jobs], operations: [CREATE, UPDATE]}
      - {apiGroups: [cert-manager.io], apiVersions: ['*'], resources: [certificates], operations: [CREATE, UPDATE]}
      - {apiGroups: [keywake.dev], apiVersions: ['*'], resources: [rotatingsecrets, buckettopics], operations: [CREATE, UPDATE]}
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: ['*'], resources: [roles, rolebindings], operations: [CREATE, UPDATE]}
    matchConditions:
      - {name: annotated, expression: 'has(object.metadata.annotations) && object.metadata.annotations.exists(key, key.lowerAscii().startsWith(''keywake.dev/'') && !(key in [''keywake.dev/mirrored'',''keywake.dev/rotation'',''keywake.dev/last-good'',''keywake.dev/released'',''keywake.dev/notification'',''keywake.dev/destinations'',''keywake.dev/from-certificate'',''keywake.dev/registry'',''keywake.dev/templated'',''keywake.dev/rotated'',''keywake.dev/store'',''keywake.dev/baseline'',''keywake.dev/attached'']))'}
      - {name: changed, expression: oldObject == null || !has(oldObject.metadata.annotations) || !has(object.metadata.annotations) || oldObject.metadata.annotations != object.metadata.annotations}
  - name: resources.keywake.dev
    path: /validate
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    rules:
      - {apiGroups: [keywake.dev], apiVersions: ['*'], resources: [secrettemplates, rotatingsecrets, registries, objectstores, buckettopics, bucketnotifications, repositories, backupconfigurations, backupsessions, restoresessions], operations: [CREATE, UPDATE]}
    matchConditions:
      - {name: changed, expression: oldObject == null || oldObject.spec != object.spec}
mutating:
  - name: pull-secrets.keywake.dev
    path: /inject
    admissionReviewVersions:
      - v1
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 3
    rules:
      - {apiGroups: [''], apiVersions: ['*'], resources: [pods], operations: [CREATE]}
    namespaceSelector:
      matchLabels: {keywake.dev/inject-pull-secrets: 'true'}
    reinvocationPolicy: IfNeeded
