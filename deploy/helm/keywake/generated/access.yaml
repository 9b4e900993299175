# Written by scripts/generate; do not edit.
runtime:
  replica:
    - {scope: served, group: '', resource: events, verbs: [get, create, patch]}
    - {scope: served, group: coordination.k8s.io, resource: leases, verbs: [list]}
    - {scope: own, group: '', resource: namespaces, verbs: [get]}
    - {scope: own, group: coordination.k8s.io, resource: leases, verbs: [get, list, watch, create, patch]}
    - {scope: own, group: coordination.k8s.io, resource: leases, verbs: [create, delete]}
  http:
    - {scope: cluster, group: authentication.k8s.io, resource: tokenreviews, verbs: [create]}
    - {scope: cluster, group: authorization.k8s.io, resource: subjectaccessreviews, verbs: [create]}
controllers:
  mirror:
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch, create, patch, delete]}
    - {scope: served, group: '', resource: configmaps, verbs: [get, list, watch, create, patch, delete]}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {namespaces: false, mirrorKinds: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {namespaces: false, mirrorKinds: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {namespaces: true, mirrorKinds: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {namespaces: true, mirrorKinds: true}}
  certificate:
    - {scope: served, group: cert-manager.io, resource: certificates, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch, patch]}
    - {scope: cluster, group: apiextensions.k8s.io, resource: customresourcedefinitions, verbs: [list, watch]}
  template:
    - {scope: served, group: keywake.dev, resource: secrettemplates, verbs: [get, list, watch]}
    - {scope: served, group: keywake.dev, resource: secrettemplates/status, verbs: [patch]}
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch, create, patch, delete]}
    - {scope: served, group: '', resource: configmaps, verbs: [get, list, watch, create, patch, delete]}
    - {scope: cluster, group: apiextensions.k8s.io, resource: customresourcedefinitions, verbs: [list, watch]}
  rotating-secret:
    - {scope: served, group: keywake.dev, resource: rotatingsecrets, verbs: [get, list, watch, patch]}
    - {scope: served, group: keywake.dev, resource: rotatingsecrets/status, verbs: [patch]}
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch, create, patch, delete]}
    - {scope: served, group: '', resource: pods, verbs: [get, list, watch]}
    - {scope: cluster, group: apiextensions.k8s.io, resource: customresourcedefinitions, verbs: [list, watch]}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {rotationHooks: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create, delete], when: {rotationHooks: true}}
  workload:
    - {scope: served, group: apps, resource: deployments, verbs: [get, list, watch, patch]}
    - {scope: served, group: apps, resource: statefulsets, verbs: [get, list, watch, patch]}
    - {scope: served, group: apps, resource: daemonsets, verbs: [get, list, watch, patch]}
    - {scope: served, group: apps.openshift.io, resource: deploymentconfigs, verbs: [get, list, watch, patch]}
    - {scope: served, group: argoproj.io, resource: rollouts, verbs: [get, list, watch, patch]}
    - {scope: served, group: apps, resource: replicasets, verbs: [get, list, watch, patch]}
    - {scope: served, group: '', resource: podtemplates, verbs: [get, list, watch, patch]}
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: configmaps, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: pods, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: persistentvolumeclaims, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: services, verbs: [get, list, watch]}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: false, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: false, csi: false}}
    - {scope: own, group: '', resource: secrets, verbs: [get, list, watch, create]}
    - {scope: own, group: '', resource: configmaps, verbs: [get, list, watch, create, patch, delete]}
    - {scope: cluster, group: apiextensions.k8s.io, resource: customresourcedefinitions, verbs: [list, watch]}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: false, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: false, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: false, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: false, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: false, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: false, csi: false}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: false, csi: true}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: false, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: false, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: false, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: false, csi: false}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: false, csi: true}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: false}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: false, csi: true}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: false}}
    - {scope: served, group: '', resource: pods/eviction, verbs: [create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: batch, resource: cronjobs, verbs: [get, list, watch, patch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
    - {scope: served, group: secrets-store.csi.x-k8s.io, resource: secretproviderclasspodstatuses, verbs: [get, list, watch], when: {evictPods: true, triggerCronjobs: true, namespaceSelector: true, namespaces: true, csi: true}}
  topic:
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch], when: {namespaces: false}}
    - {scope: cluster, group: keywake.dev, resource: objectstores, verbs: [get, list, watch], when: {namespaces: false}}
    - {scope: cluster, group: keywake.dev, resource: objectstores/status, verbs: [patch], when: {namespaces: false}}
    - {scope: served, group: keywake.dev, resource: buckettopics, verbs: [get, list, watch, patch], when: {namespaces: false}}
    - {scope: served, group: keywake.dev, resource: buckettopics/status, verbs: [patch], when: {namespaces: false}}
    - {scope: served, group: keywake.dev, resource: bucketnotifications, verbs: [get, list, watch, patch], when: {namespaces: false}}
    - {scope: served, group: keywake.dev, resource: bucketnotifications/status, verbs: [patch], when: {namespaces: false}}
    - {scope: cluster, group: apiextensions.k8s.io, resource: customresourcedefinitions, verbs: [list, watch], when: {namespaces: false}}
  registry:
    - {scope: served, group: keywake.dev, resource: registries, verbs: [get, list, watch]}
    - {scope: served, group: keywake.dev, resource: registries/status, verbs: [patch]}
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch, create, patch, delete]}
    - {scope: cluster, group: apiextensions.k8s.io, resource: customresourcedefinitions, verbs: [list, watch]}
  pull-secret:
    - {scope: served, group: '', resource: serviceaccounts, verbs: [get, list, watch, patch]}
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: configmaps, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: namespaces, verbs: [get, list, watch], when: {namespaces: false}}
    - {scope: served, group: '', resource: namespaces, verbs: [get], when: {namespaces: true}}
  backup:
    - {scope: served, group: keywake.dev, resource: repositories, verbs: [get, list, watch]}
    - {scope: served, group: keywake.dev, resource: backupconfigurations, verbs: [get, list, watch]}
    - {scope: served, group: keywake.dev, resource: backupsessions, verbs: [get, list, watch]}
    - {scope: served, group: keywake.dev, resource: restoresessions, verbs: [get, list, watch]}
    - {scope: served, group: apps, resource: deployments, verbs: [get, list, watch]}
    - {scope: served, group: apps, resource: statefulsets, verbs: [get, list, watch]}
    - {scope: served, group: apps, resource: daemonsets, verbs: [get, list, watch]}
    - {scope: served, group: apps.openshift.io, resource: deploymentconfigs, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: pods, verbs: [get, list, watch]}
    - {scope: served, group: '', resource: serviceaccounts, verbs: [get, list, watch]}
    - {scope: served, group: keywake.dev, resource: repositories/status, verbs: [patch]}
    - {scope: served, group: keywake.dev, resource: backupconfigurations/status, verbs: [patch]}
    - {scope: served, group: keywake.dev, resource: backupsessions/status, verbs: [patch]}
    - {scope: served, group: keywake.dev, resource: restoresessions/status, verbs: [patch]}
    - {scope: served, group: keywake.dev, resource: backupsessions, verbs: [create, delete]}
    - {scope: served, group: keywake.dev, resource: restoresessions, verbs: [create, delete]}
    - {scope: served, group: '', resource: events, verbs: [list]}
    - {scope: served, group: batch, resource: jobs, verbs: [get, list, watch, create, delete]}
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch, create, patch]}
    - {scope: served, group: '', resource: persistentvolumeclaims, verbs: [get, list, watch, create, patch]}
    - {scope: cluster, group: apiextensions.k8s.io, resource: customresourcedefinitions, verbs: [list, watch]}
  ca-bundle:
    - {scope: cluster, group: admissionregistration.k8s.io, resource: validatingwebhookconfigurations, verbs: [get, list, watch, patch], when: {namespaces: false}}
    - {scope: cluster, group: admissionregistration.k8s.io, resource: mutatingwebhookconfigurations, verbs: [get, list, watch, patch], when: {namespaces: false}}
    - {scope: served, group: '', resource: secrets, verbs: [get, list, watch], when: {namespaces: false}}
  serving-certificate:
    - {scope: own, group: '', resource: secrets, verbs: [get, list, watch, create, patch], when: {admissionNames: true, namespaces: false}}
    - {scope: cluster, group: admissionregistration.k8s.io, resource: validatingwebhookconfigurations, verbs: [get, list, watch], when: {admissionNames: true, namespaces: false}}
    - {scope: cluster, group: admissionregistration.k8s.io, resource: mutatingwebhookconfigurations, verbs: [get, list, watch], when: {admissionNames: true, namespaces: false}}
    - {scope: own, group: '', resource: secrets, verbs: [get, list, watch, create, patch], when: {admissionNames: true, namespaces: true}}
  notification:
    - {scope: own, group: '', resource: secrets, verbs: [get, list, watch]}
    - {scope: own, group: '', resource: configmaps, verbs: [get, list, watch, create, patch, delete]}
mirrorKinds:
  roles:
    - {scope: served, group: rbac.authorization.k8s.io, resource: roles, verbs: [get, list, watch, create, patch, delete]}
    - {scope: served, group: rbac.authorization.k8s.io, resource: rolebindings, verbs: [get, list, watch]}
    - {scope: served, group: locks.keywake.dev, resource: rolelocks, verbs: [lock]}
  rolebindings:
    - {scope: served, group: rbac.authorization.k8s.io, resource: roles, verbs: [get, list, watch]}
    - {scope: served, group: rbac.authorization.k8s.io, resource: rolebindings, verbs: [get, list, watch, create, patch, delete]}
  serviceaccounts:
    - {scope: served, group: '', resource: serviceaccounts, verbs: [get, list, watch, create, patch, delete]}
onByDefault:
  - rotationHooks
