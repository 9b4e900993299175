# Written by scripts/generate; do not edit.
---
apiVersion: v1
kind: Namespace
metadata:
  name: keywake-system
  labels:
    app.kubernetes.io/name: keywake
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keywake
  namespace: "keywake-system"
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
spec:
  # Neither a single replica nor a broken one blocks the drain of a node.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: keywake
      app.kubernetes.io/instance: "keywake"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: keywake
  namespace: "keywake-system"
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
---
metadata:
  name: secrettemplates.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: SecretTemplate
    plural: secrettemplates
    singular: secrettemplate
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Target
          type: string
          jsonPath: .status.target
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            Keeps one Secret or ConfigMap that is made from others of its
            namespace.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                inputs:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      secret:
                        type: string
                        description: The name of a Secret in this namespace.
                      configMap:
                        type: string
                        description: The name of a ConfigMap in this namespace.
                      reveal:
                        type: array
                        items:
                          type: string
                        maxItems: 256
                        description: >-
                          The keys of the Secret that may go into a target that
                          is a ConfigMap.
                    x-kubernetes-validations:
                      - rule: has(self.secret) != has(self.configMap)
                        message: give either secret or configMap
                  description: >-
                    The Secrets and ConfigMaps to read, by the names that
                    templates call them.
                copy:
                  type: array
                  items:
                    type: string
                  maxItems: 16
                  description: The inputs whose keys all go into the target, byte for byte.
                data:
                  type: object
                  additionalProperties:
                    type: string
                  description: A Liquid template for each key. It wins over a copied key.
                target:
                  type: object
                  properties:
                    kind:
                      type: string
                      maxLength: 2048
                      description: Secret, or ConfigMap.
                      default: Secret
                    name:
                      type: string
                      description: Its name; by default this resource's.
                    type:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: A Secret's type.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                      description: Its labels.
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                      description: Its annotations, such as keywake.dev/mirror-to.
                  description: The object to keep.
                  default: {}
              required:
                - inputs
              description: What to read, and what to make of it.
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Ready, Pending, Blocked.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                target:
                  type: string
                  description: The object that it keeps, as Secret/name.
---
metadata:
  name: rotatingsecrets.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: RotatingSecret
    plural: rotatingsecrets
    singular: rotatingsecret
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Rotation
          type: integer
          jsonPath: .status.rotation
        - name: Last
          type: date
          jsonPath: .status.lastRotation.ended
        - name: Next
          type: string
          jsonPath: .status.nextRotation
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            Generates a Secret's values and rotates them. The old ones are
            revoked once no pod holds them.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                generate:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      length:
                        type: integer
                        minimum: 8
                        maximum: 4096
                        description: >-
                          How many characters; with encoding, how many random
                          bytes.
                        default: 32
                      characters:
                        type: string
                        maxLength: 256
                        description: >-
                          What to draw from, such as "a-zA-Z0-9!#%". The default
                          is letters and digits.
                      encoding:
                        type: string
                        maxLength: 2048
                        description: One of hex, base64, base64url.
                  description: The keys that get a random value in each rotation.
                alternate:
                  type: object
                  additionalProperties:
                    type: array
                    items:
                      type: string
                      minLength: 1
                      maxLength: 1024
                    minItems: 2
                    maxItems: 16
                  description: The keys whose values take turns, such as two user names.
                schedule:
                  type: string
                  description: >-
                    A cron schedule, such as "0 4 1 * *". Without one, it
                    rotates only on request.
                timeZone:
                  type: string
                  maxLength: 2048
                  description: The schedule's time zone, such as "Europe/Berlin".
                  default: UTC
                hooks:
                  type: object
                  properties:
                    create:
                      type: object
                      properties:
                        cronJob:
                          type: string
                          description: >-
                            A suspended CronJob of this namespace that has
                            keywake.dev/hook-for.
                      required:
                        - cronJob
                      description: >-
                        Makes the next value valid, and must leave the present
                        one so.
                    revoke:
                      type: object
                      properties:
                        cronJob:
                          type: string
                          description: >-
                            A suspended CronJob of this namespace that has
                            keywake.dev/hook-for.
                      required:
                        - cronJob
                      description: Withdraws the previous value.
                  description: >-
                    The Jobs that tell the database, or whatever checks the
                    value.
                  default: {}
                overlap:
                  type: string
                  maxLength: 2048
                  description: >-
                    How long the old value stays valid after the last pod has
                    left it.
                  default: 0s
                announce:
                  type: boolean
                  description: >-
                    For signing keys: publishes KEY.next before the switch, and
                    KEY.previous after it.
                  default: false
                adopt:
                  type: boolean
                  description: >-
                    Takes over a Secret of the target's name that exists, with
                    the values that it has.
                  default: false
                target:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Its name; by default this resource's.
                    type:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: A Secret's type.
                    labels:
                      type: object
                      additionalProperties:
                        type: string
                      description: Its labels.
                    annotations:
                      type: object
                      additionalProperties:
                        type: string
                      description: Its annotations, such as keywake.dev/mirror-to.
                  description: The Secret to keep.
                  default: {}
              required:
                - generate
              description: What to generate, when, and whom to tell.
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: >-
                    One of Ready, Pending, Creating, Announcing, Landing,
                    Overlapping, Revoking, Retiring, RolledBack, Blocked.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                secretName:
                  type: string
                  description: The Secret that it publishes.
                rotation:
                  type: integer
                  description: >-
                    The number of the rotation that is under way, or else of the
                    last.
                lastRotation:
                  type: object
                  properties:
                    number:
                      type: integer
                      description: Its number.
                    ended:
                      type: string
                      format: date-time
                      description: When.
                    outcome:
                      enum:
                        - Created
                        - Rotated
                        - RolledBack
                        - ValuesLost
                      type: string
                      description: How.
                    revoked:
                      type: boolean
                      description: >-
                        Whether a revoke hook succeeded. Unless it is true, the
                        value may still be valid.
                  required:
                    - number
                    - ended
                    - outcome
                  description: The last rotation that ended.
                turns:
                  type: object
                  additionalProperties:
                    type: integer
                  description: >-
                    For each key in alternate, the place in its list of the
                    value in use, from 0.
                nextRotation:
                  type: string
                  format: date-time
                  description: When the schedule is next due.
                stall:
                  type: object
                  properties:
                    since:
                      type: string
                      format: date-time
                      description: When it began.
                    object:
                      type: string
                      description: What is at fault, as Kind/namespace/name.
                    reason:
                      type: string
                      description: The cause, in one word.
                    message:
                      type: string
                      description: The cause, and what to do about it.
                  required:
                    - since
                    - object
                    - reason
                    - message
                  description: What holds up the rotation until a person acts.
---
metadata:
  name: registries.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: Registry
    plural: registries
    singular: registry
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Server
          type: string
          jsonPath: .spec.server
        - name: Secret
          type: string
          jsonPath: .status.secretName
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A container registry. keywake keeps a pull Secret for it, copies
            that to the chosen namespaces and attaches it to their
            ServiceAccounts.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                server:
                  type: string
                  minLength: 1
                  maxLength: 512
                  description: >-
                    The registry, such as registry.example.com. A scheme, a port
                    and a path may be given.
                credentialsSecretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                          message: >-
                            it is not a Secret's name; give a name in the
                            Registry's own namespace, in lower case
                      description: Its name.
                    usernameKey:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[-\w.]+$')
                          message: >-
                            it is not a key of a Secret; use letters, digits, -,
                            _ and .
                      description: The key of the user name.
                      default: username
                    passwordKey:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[-\w.]+$')
                          message: >-
                            it is not a key of a Secret; use letters, digits, -,
                            _ and .
                      description: The key of the password.
                      default: password
                  required:
                    - name
                  description: >-
                    The Secret, in this namespace, that holds the login. Without
                    it the registry is public and no Secret is made.
                secretName:
                  type: string
                  maxLength: 253
                  x-kubernetes-validations:
                    - rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      message: >-
                        it is not a Secret's name; give a name in the Registry's
                        own namespace, in lower case
                  description: The name of the pull Secret; by default the Registry's.
                namespaces:
                  type: array
                  items:
                    type: string
                    maxLength: 253
                    x-kubernetes-validations:
                      - rule: self.matches(r'^!?[-A-Za-z0-9*?]+$')
                        message: >-
                          it is neither a namespace name nor a glob; write one,
                          such as "team-*"
                  maxItems: 1000
                  description: >-
                    The namespaces that get a copy, as names and globs. !glob
                    excludes.
                namespaceSelector:
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^[-\w.]*$
                      description: Labels that must all be there.
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            x-kubernetes-validations:
                              - rule: self.matches(r'^[-\w./]+$')
                                message: it is not a label's key
                            description: The label.
                          operator:
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            type: string
                            description: How the label relates to the values.
                          values:
                            type: array
                            items:
                              type: string
                              maxLength: 63
                              x-kubernetes-validations:
                                - rule: self.matches(r'^[-\w.]*$')
                                  message: it is not a label's value
                            maxItems: 100
                            description: For In and NotIn.
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: >-
                              self.operator.endsWith('In') == (has(self.values)
                              && size(self.values) > 0)
                            message: >-
                              In and NotIn need values; Exists and DoesNotExist
                              take none
                      maxItems: 32
                      description: Requirements that must all hold.
                  description: >-
                    Also the namespaces with these labels. An empty selector
                    matches all.
                serviceAccounts:
                  type: array
                  items:
                    type: string
                    maxLength: 253
                    x-kubernetes-validations:
                      - rule: self.matches(r'^!?[-A-Za-z0-9.*?]+$')
                        message: >-
                          it is neither a ServiceAccount name nor a glob; write
                          one, such as "default"
                  maxItems: 1000
                  x-kubernetes-validations:
                    - rule: >-
                        size(self) == 0 || self.exists(entry,
                        !entry.startsWith('!'))
                      message: >-
                        it holds exclusions alone, which match nothing; put "*"
                        in front
                  description: >-
                    The ServiceAccounts that get the pull Secret, here and
                    beside each copy, as names and globs.
                verify:
                  type: boolean
                  description: >-
                    Log in to the registry first, and publish only credentials
                    that it accepts.
                caSecretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                          message: >-
                            it is not a Secret's name; give a name in the
                            Registry's own namespace, in lower case
                      description: Its name.
                    key:
                      type: string
                      maxLength: 253
                      x-kubernetes-validations:
                        - rule: self.matches(r'^[-\w.]+$')
                          message: >-
                            it is not a key of a Secret; use letters, digits, -,
                            _ and .
                      description: The key of the PEM certificates.
                      default: ca.crt
                  required:
                    - name
                  description: >-
                    The Secret, in this namespace, with the CA that verify
                    trusts in place of the public ones.
              required:
                - server
              description: A registry, its login, and who may pull from it.
              x-kubernetes-validations:
                - rule: >-
                    has(self.namespaceSelector) || !has(self.namespaces) ||
                    size(self.namespaces) == 0 || self.namespaces.exists(entry,
                    !entry.startsWith('!'))
                  message: >-
                    namespaces holds exclusions alone, which match nothing; put
                    "*" in front, or add a namespaceSelector
                - rule: >-
                    !has(self.secretName) || !has(self.credentialsSecretRef) ||
                    self.secretName != self.credentialsSecretRef.name
                  message: >-
                    secretName names the Secret that holds the credentials;
                    choose another name
                - rule: >-
                    !has(self.verify) || !self.verify ||
                    !self.server.contains('*')
                  message: >-
                    keywake cannot log in to a server with a wildcard; spell it
                    out, or turn verify off
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Ready, Pending, Blocked.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                secretName:
                  type: string
                  description: The pull Secret that exists.
                login:
                  type: object
                  properties:
                    inputs:
                      type: string
                      description: >-
                        Stands for the server and the versions of the Secrets
                        that were used.
                    result:
                      enum:
                        - Accepted
                        - Refused
                        - Unreachable
                        - NotAllowed
                      type: string
                      description: How it went.
                    message:
                      type: string
                      description: The cause, and what to do about it.
                  required:
                    - inputs
                    - result
                    - message
                  description: The last attempt to log in, under verify.
---
metadata:
  name: objectstores.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: ObjectStore
    plural: objectstores
    singular: objectstore
    categories:
      - keywake
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Endpoint
          type: string
          jsonPath: .spec.endpoint
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A Ceph RADOS Gateway on which BucketTopics are created.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                endpoint:
                  type: string
                  minLength: 1
                  maxLength: 2048
                  description: >-
                    The gateway's address, such as https://rgw.example.com:443.
                    Topics that hold a login need https.
                credentialsSecretRef:
                  type: object
                  properties:
                    namespace:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The Secret's namespace.
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The Secret's name.
                  required:
                    - namespace
                    - name
                  description: >-
                    The Secret with an S3 user's accessKey and secretKey, and
                    optionally the gateway's ca.crt.
                allowedNamespaces:
                  type: array
                  items:
                    type: string
                    maxLength: 256
                  maxItems: 200
                  description: >-
                    Names and globs of the namespaces whose BucketTopics may use
                    this store. None by default.
                adoptableTopics:
                  type: array
                  items:
                    type: string
                    maxLength: 256
                  maxItems: 200
                  description: >-
                    Names and globs of existing topics that a BucketTopic may
                    take over. None by default.
                region:
                  type: string
                  minLength: 1
                  maxLength: 253
                  description: The region that requests are signed for.
                  default: us-east-1
                insecureSkipVerify:
                  type: boolean
                  description: Accept any certificate from the gateway.
                  default: false
              required:
                - endpoint
                - credentialsSecretRef
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Ready, Failed.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                secrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The Secret's name.
                      namespace:
                        type: string
                        description: The Secret's namespace.
                      uid:
                        type: string
                        description: The Secret's UID.
                      resourceVersion:
                        type: string
                        description: The version that was read.
                    required:
                      - name
                      - namespace
                      - uid
                      - resourceVersion
                  description: The Secret that the last probe used.
---
metadata:
  name: buckettopics.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: BucketTopic
    plural: buckettopics
    singular: buckettopic
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Store
          type: string
          jsonPath: .spec.objectStoreName
        - name: ARN
          type: string
          jsonPath: .status.arn
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A topic for bucket notifications on a Ceph RADOS Gateway, which
            follows the Secrets that it names.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                objectStoreName:
                  type: string
                  minLength: 1
                  maxLength: 253
                  description: The ObjectStore that holds the topic. It cannot be changed.
                  x-kubernetes-validations:
                    - rule: self == oldSelf
                      message: >-
                        objectStoreName is immutable; delete this BucketTopic
                        and create another
                topicName:
                  type: string
                  minLength: 1
                  maxLength: 256
                  description: >-
                    The topic's name on the gateway. By default it is the
                    resource's.
                opaqueData:
                  type: string
                  maxLength: 16384
                  description: Text that is sent with every event.
                persistent:
                  type: boolean
                  description: >-
                    Queue events on the gateway and retry them, rather than send
                    each once during the upload.
                  default: false
                endpoint:
                  type: object
                  properties:
                    http:
                      type: object
                      properties:
                        uri:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: >-
                            Where the gateway sends events, such as
                            https://events.example.com/uploads.
                        disableVerifySSL:
                          type: boolean
                          description: >-
                            Let the gateway accept any certificate from the
                            endpoint.
                          default: false
                        sendCloudEvents:
                          type: boolean
                          description: Add CloudEvents headers, from Ceph 17 on.
                          default: false
                        userSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: A Secret in the BucketTopic's namespace.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key that holds the value.
                          required:
                            - name
                            - key
                          description: The user name. It replaces any login in the URI.
                        passwordSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: A Secret in the BucketTopic's namespace.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key that holds the value.
                          required:
                            - name
                            - key
                          description: The password. It replaces any login in the URI.
                      required:
                        - uri
                      description: Post events to a web address.
                    amqp:
                      type: object
                      properties:
                        uri:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: >-
                            Where the gateway sends events, such as
                            amqps://rabbit.example.com:5671/vhost.
                        exchange:
                          type: string
                          minLength: 1
                          maxLength: 255
                          description: >-
                            The exchange, which must exist. The topic's name is
                            the routing key.
                        disableVerifySSL:
                          type: boolean
                          description: >-
                            Let the gateway accept any certificate from the
                            endpoint.
                          default: false
                        ackLevel:
                          enum:
                            - none
                            - broker
                            - routable
                            - routeable
                          type: string
                          description: >-
                            When an event counts as delivered. The misspelling
                            routeable is sent as routable.
                          default: broker
                        userSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: A Secret in the BucketTopic's namespace.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key that holds the value.
                          required:
                            - name
                            - key
                          description: The user name. It replaces any login in the URI.
                        passwordSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: A Secret in the BucketTopic's namespace.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key that holds the value.
                          required:
                            - name
                            - key
                          description: The password. It replaces any login in the URI.
                      required:
                        - uri
                        - exchange
                      description: Publish events to an AMQP 0.9.1 broker.
                    kafka:
                      type: object
                      properties:
                        uri:
                          type: string
                          minLength: 1
                          maxLength: 2048
                          description: >-
                            Where the gateway sends events, such as
                            kafka://kafka.example.com:9093.
                        useSSL:
                          type: boolean
                          description: Connect to the broker with TLS. A login needs it.
                          default: false
                        disableVerifySSL:
                          type: boolean
                          description: >-
                            Let the gateway accept any certificate from the
                            endpoint.
                          default: false
                        ackLevel:
                          enum:
                            - none
                            - broker
                          type: string
                          description: When an event counts as delivered.
                          default: broker
                        mechanism:
                          enum:
                            - PLAIN
                            - SCRAM-SHA-256
                            - SCRAM-SHA-512
                            - GSSAPI
                            - OAUTHBEARER
                          type: string
                          description: The SASL mechanism.
                          default: PLAIN
                        userSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: A Secret in the BucketTopic's namespace.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key that holds the value.
                          required:
                            - name
                            - key
                          description: The user name. It replaces any login in the URI.
                        passwordSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: A Secret in the BucketTopic's namespace.
                            key:
                              type: string
                              minLength: 1
                              maxLength: 253
                              description: The key that holds the value.
                          required:
                            - name
                            - key
                          description: The password. It replaces any login in the URI.
                      required:
                        - uri
                      description: Publish events to the Kafka topic of the same name.
                  description: 'Where events go: exactly one of http, amqp and kafka.'
                  x-kubernetes-validations:
                    - rule: >-
                        [has(self.http), has(self.amqp),
                        has(self.kafka)].exists_one(x, x)
                      message: set exactly one of http, amqp and kafka
              required:
                - objectStoreName
                - endpoint
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Pending, Reconciling, Ready, Failed.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                arn:
                  type: string
                  description: >-
                    What a bucket's notification refers to the topic by. It is
                    kept through failures.
                secrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The Secret's name.
                      namespace:
                        type: string
                        description: The Secret's namespace.
                      uid:
                        type: string
                        description: The Secret's UID.
                      resourceVersion:
                        type: string
                        description: The version that was read.
                    required:
                      - name
                      - namespace
                      - uid
                      - resourceVersion
                  description: The Secrets that this status describes, by name.
                claim:
                  type: object
                  properties:
                    topicName:
                      type: string
                      description: The topic's name.
                    objectStoreName:
                      type: string
                      description: The ObjectStore that holds it.
                    endpoint:
                      type: string
                      description: The gateway's address when the claim was made.
                  required:
                    - topicName
                    - objectStoreName
                    - endpoint
                  description: >-
                    The topic that this resource answers for. It is recorded
                    before the topic is made.
---
metadata:
  name: bucketnotifications.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: BucketNotification
    plural: bucketnotifications
    singular: bucketnotification
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Bucket
          type: string
          jsonPath: .spec.bucket
        - name: Topic
          type: string
          jsonPath: .spec.topic
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            Attaches a BucketTopic to a bucket, and does so again whenever the
            topic changes.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                bucket:
                  type: string
                  maxLength: 2048
                  description: The bucket, which must exist on the topic's gateway.
                topic:
                  type: string
                  minLength: 1
                  maxLength: 253
                  description: A BucketTopic in this namespace.
                credentialsSecretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: A Secret in this namespace.
                  required:
                    - name
                  description: >-
                    The Secret with the accessKey and secretKey of the bucket's
                    owner.
                events:
                  type: array
                  items:
                    type: string
                    maxLength: 2048
                  maxItems: 50
                  description: >-
                    The events to send. By default s3:ObjectCreated:* and
                    s3:ObjectRemoved:*.
                filter:
                  type: object
                  properties:
                    keyFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 2048
                            description: What to compare.
                          value:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: What it must be.
                        required:
                          - name
                          - value
                      maxItems: 50
                      description: >-
                        Rules on the object's key, named prefix, suffix or
                        regex. A regex must match the whole key.
                    metadataFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 2048
                            description: What to compare.
                          value:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: What it must be.
                        required:
                          - name
                          - value
                      maxItems: 50
                      description: >-
                        Metadata that the object must have, such as
                        x-amz-meta-color.
                    tagFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: What to compare.
                          value:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            description: What it must be.
                        required:
                          - name
                          - value
                      maxItems: 50
                      description: Tags that the object must have.
                  description: Send events only for objects that meet every rule.
              required:
                - bucket
                - topic
                - credentialsSecretRef
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Pending, Reconciling, Ready, Failed.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                secrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: The Secret's name.
                      namespace:
                        type: string
                        description: The Secret's namespace.
                      uid:
                        type: string
                        description: The Secret's UID.
                      resourceVersion:
                        type: string
                        description: The version that was read.
                    required:
                      - name
                      - namespace
                      - uid
                      - resourceVersion
                  description: The Secret that this status describes.
                topicVersion:
                  type: string
                  description: >-
                    The version of the topic, and of its Secrets, that this
                    status describes.
                claim:
                  type: object
                  properties:
                    id:
                      type: string
                      description: >-
                        The notification's ID on the bucket, which events carry
                        as configurationId.
                    bucket:
                      type: string
                      description: The bucket.
                    topic:
                      type: string
                      description: The BucketTopic.
                    objectStoreName:
                      type: string
                      description: The ObjectStore that holds both.
                  required:
                    - id
                    - bucket
                    - topic
                    - objectStoreName
                  description: >-
                    The notification that this resource answers for. It is
                    recorded before it is put.
---
metadata:
  name: repositories.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: Repository
    plural: repositories
    singular: repository
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Snapshots
          type: integer
          jsonPath: .status.snapshots
        - name: Bytes
          type: integer
          jsonPath: .status.size
        - name: Last backup
          type: date
          jsonPath: .status.lastBackup
        - name: Last check
          type: date
          jsonPath: .status.lastCheck
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A restic repository. keywake creates it if there is none, and
            follows changes of its password. Deleting this object deletes no
            backup.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                url:
                  type: string
                  maxLength: 2048
                  description: >-
                    A restic location, such as
                    "s3:https://s3.example.com/bucket/prefix".
                pvc:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The claim's name.
                    path:
                      type: string
                      maxLength: 2048
                      description: The repository's folder in the volume.
                      default: restic
                  required:
                    - name
                  description: >-
                    A PersistentVolumeClaim to keep the repository on, in place
                    of url.
                secretRef:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The Secret's name.
                  required:
                    - name
                  description: >-
                    The Secret whose keys are restic's variables:
                    RESTIC_PASSWORD, AWS_ACCESS_KEY_ID and so on.
                options:
                  type: array
                  items:
                    type: string
                    maxLength: 1024
                  maxItems: 200
                  description: Values for restic's --option, such as "s3.region=eu-west-1".
                checkInterval:
                  type: string
                  maxLength: 2048
                  description: How often restic check runs; 0s for never.
                  default: 168h
                checkReadData:
                  type: string
                  maxLength: 2048
                  description: The share of the data that each check reads, such as "5%".
                readOnly:
                  type: boolean
                  description: >-
                    Only restores. keywake writes nothing to the repository, not
                    even a lock.
                podSecurityContext:
                  type: object
                  properties:
                    runAsUser:
                      type: integer
                      minimum: 0
                      description: >-
                        The user that restic runs as. The default is root, who
                        can read every file.
                    runAsGroup:
                      type: integer
                      minimum: 0
                      description: Its group.
                    runAsNonRoot:
                      type: boolean
                      description: Refuse to run as root. It needs runAsUser.
                    supplementalGroups:
                      type: array
                      items:
                        type: integer
                        minimum: 0
                      description: More groups.
                    fsGroup:
                      type: integer
                      minimum: 0
                      description: >-
                        The group that Kubernetes gives the volumes that the Job
                        writes to.
                    fsGroupChangePolicy:
                      enum:
                        - Always
                        - OnRootMismatch
                      type: string
                      description: When it does so. The default is OnRootMismatch.
                    seLinuxOptions:
                      type: object
                      additionalProperties:
                        type: string
                      description: The SELinux user, role, type and level.
                    seccompProfile:
                      type: object
                      additionalProperties:
                        type: string
                      description: The seccomp type, by default RuntimeDefault.
                  description: As in a Pod, for the Jobs. A Repository's is the default.
                resources:
                  type: object
                  properties:
                    requests:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                      description: What the container is sure to get.
                    limits:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                      description: What it may use at most.
                  description: >-
                    As in a container, for the Jobs. A Repository's are the
                    default.
                serviceAccountName:
                  type: string
                  description: >-
                    The Jobs' ServiceAccount, which must consent by
                    keywake.dev/backups-for.
                podLabels:
                  type: object
                  additionalProperties:
                    type: string
                  description: More labels for the Jobs' pods.
                nodeSelector:
                  type: object
                  additionalProperties:
                    type: string
                  description: As in a Pod, for the Jobs.
                tolerations:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        description: The taint's key.
                      operator:
                        enum:
                          - Equal
                          - Exists
                        type: string
                        description: How the value is compared.
                      value:
                        type: string
                        description: The taint's value.
                      effect:
                        type: string
                        description: The taint's effect.
                      tolerationSeconds:
                        type: integer
                        description: How long the pod stays on a node that gets the taint.
                  description: As in a Pod, for the Jobs.
                priorityClassName:
                  type: string
                  description: As in a Pod, for the Jobs.
                imagePullSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: Its name.
                    required:
                      - name
                  description: As in a Pod, for the Jobs.
              required:
                - secretRef
              x-kubernetes-validations:
                - rule: has(self.url) != has(self.pvc)
                  message: give either url or pvc
                - rule: >-
                    has(self.url) == has(oldSelf.url) && (!has(self.url) ||
                    self.url == oldSelf.url) && has(self.pvc) ==
                    has(oldSelf.pvc) && (!has(self.pvc) || self.pvc ==
                    oldSelf.pvc)
                  message: >-
                    the location cannot change; delete the Repository, which
                    deletes no backup, and create it again
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Opening, Ready, Rotating, Damaged, Blocked, Invalid.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                id:
                  type: string
                  description: >-
                    restic's ID of the repository. Once it is known, keywake
                    never creates another.
                passwordSecret:
                  type: string
                  description: The Secret in which keywake keeps the last working password.
                verified:
                  type: string
                  description: >-
                    The versions of the spec and the Secret with which the
                    repository last opened.
                lastBackup:
                  type: string
                  format: date-time
                  description: When a volume was last backed up.
                snapshots:
                  type: integer
                  description: How many snapshots it holds.
                size:
                  type: integer
                  description: The bytes that its snapshots take up.
                unmeasured:
                  type: boolean
                  description: Whether snapshots and size are out of date.
                lastCheck:
                  type: string
                  format: date-time
                  description: When restic check last reached a result.
                intact:
                  type: boolean
                  description: Whether that check found no error, and no restore has since.
                checksPassed:
                  type: integer
                  description: >-
                    Counts the checks that have read data, so that each reads
                    another part.
                otherWriters:
                  type: array
                  items:
                    type: object
                    properties:
                      uid:
                        type: string
                        description: That Repository's UID.
                      time:
                        type: string
                        format: date-time
                        description: When the snapshot was taken.
                      host:
                        type: string
                        description: Its namespace and claim.
                    required:
                      - uid
                      - time
                      - host
                  description: >-
                    The latest snapshot of each Repository elsewhere that writes
                    here.
                task:
                  type: object
                  properties:
                    task:
                      enum:
                        - open
                        - unlock
                        - retire
                        - tidy
                        - check
                      type: string
                      description: What the Job does.
                    job:
                      type: string
                      description: The Job's name.
                    since:
                      type: string
                      format: date-time
                      description: When it was decided.
                    input:
                      type: string
                      description: >-
                        The versions of the spec and the Secret that it works
                        on.
                    password:
                      type: string
                      description: >-
                        The key, in passwordSecret, of the password that it
                        uses.
                    others:
                      type: array
                      items:
                        type: string
                      description: The keys of the earlier passwords.
                    host:
                      type: string
                      description: The dead Job whose lock it clears.
                    discard:
                      type: array
                      items:
                        type: string
                      description: The failed Jobs whose snapshots it removes.
                    subset:
                      type: string
                      description: >-
                        The share of the data that a check reads, as restic
                        writes it.
                    session:
                      type: string
                      description: The BackupSession whose retention it applies.
                  required:
                    - task
                    - job
                    - since
                    - input
                    - password
                  description: The Job that works on the repository itself.
                waitingSince:
                  type: string
                  format: date-time
                  description: >-
                    Since when other Jobs have kept out a task that needs the
                    repository to itself.
                tasksStarted:
                  type: integer
                  description: Numbers those Jobs.
                failures:
                  type: array
                  items:
                    type: object
                    properties:
                      task:
                        enum:
                          - open
                          - unlock
                          - retire
                          - tidy
                          - check
                        type: string
                        description: What the Job does.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      time:
                        type: string
                        format: date-time
                        description: When it last failed.
                      times:
                        type: integer
                        description: How often in a row.
                      input:
                        type: string
                        description: >-
                          The versions of the spec and the Secret that it failed
                          on.
                    required:
                      - task
                      - reason
                      - message
                      - time
                      - times
                      - input
                  description: The tasks whose last Job failed. They are tried again.
                running:
                  type: array
                  items:
                    type: string
                  description: >-
                    The backup and restore Jobs whose end keywake has yet to
                    see.
                dead:
                  type: array
                  items:
                    type: string
                  description: Killed Jobs, which may have left a lock.
                discard:
                  type: array
                  items:
                    type: string
                  description: >-
                    Failed Jobs, which may have left a snapshot that nothing may
                    trust.
---
metadata:
  name: backupconfigurations.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: BackupConfiguration
    plural: backupconfigurations
    singular: backupconfiguration
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Target
          type: string
          jsonPath: .spec.target.name
        - name: Schedule
          type: string
          jsonPath: .spec.schedule
        - name: Last success
          type: date
          jsonPath: .status.lastSuccessTime
        - name: Last proven restore
          type: date
          jsonPath: .status.lastProvenRestoreTime
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            A standing order to back up the volumes of a workload file by file,
            or the output of a command.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                repository:
                  type: string
                  description: The name of a Repository in this namespace.
                target:
                  type: object
                  properties:
                    kind:
                      type: string
                      maxLength: 2048
                      description: >-
                        One of Deployment, StatefulSet, DaemonSet,
                        DeploymentConfig, PersistentVolumeClaim.
                    name:
                      type: string
                      description: Its name.
                  required:
                    - kind
                    - name
                  description: 'What to back up: a claim, or all the claims of a workload.'
                dump:
                  type: object
                  properties:
                    image:
                      type: string
                      maxLength: 1024
                      description: The command's image. It needs sh, and no restic.
                    command:
                      type: array
                      items:
                        type: string
                      minItems: 1
                      maxItems: 200
                      description: >-
                        Writes the backup to standard output, and must exit with
                        0.
                    env:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: Its name.
                          value:
                            type: string
                            description: Its value.
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: Its name.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: The key.
                                  optional:
                                    type: boolean
                                    description: The object or the key may be missing.
                                required:
                                  - name
                                  - key
                                description: A key of a Secret.
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: Its name.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: The key.
                                  optional:
                                    type: boolean
                                    description: The object or the key may be missing.
                                required:
                                  - name
                                  - key
                                description: A key of a ConfigMap.
                            description: Where its value comes from.
                        required:
                          - name
                      maxItems: 200
                      description: The command's variables, as in a container.
                    fileName:
                      type: string
                      maxLength: 2048
                      description: The name of the file in the snapshot.
                      default: dump
                  required:
                    - image
                    - command
                  description: In place of target, a command whose output is backed up.
                schedule:
                  type: string
                  description: >-
                    A cron schedule, such as "0 3 * * *". Without one, backups
                    run only on request.
                timeZone:
                  type: string
                  description: The schedule's time zone, such as "Europe/Berlin".
                  default: UTC
                paused:
                  type: boolean
                  description: >-
                    Stops the schedule and the drills. Backups on request still
                    run.
                  default: false
                exclude:
                  type: array
                  items:
                    type: string
                    maxLength: 1024
                  maxItems: 200
                  description: >-
                    restic patterns for what to leave out. A leading "/" is the
                    root of the volume.
                retention:
                  type: object
                  properties:
                    keepLast:
                      type: integer
                      minimum: 0
                      description: Keep this many of the newest snapshots.
                    keepHourly:
                      type: integer
                      minimum: 0
                      description: Keep the last snapshot of this many hours that have one.
                    keepDaily:
                      type: integer
                      minimum: 0
                      description: The same for days.
                    keepWeekly:
                      type: integer
                      minimum: 0
                      description: The same for weeks.
                    keepMonthly:
                      type: integer
                      minimum: 0
                      description: The same for months.
                    keepYearly:
                      type: integer
                      minimum: 0
                      description: The same for years.
                    prune:
                      type: boolean
                      description: Also free the space of the snapshots that go.
                      default: true
                  description: >-
                    Which snapshots of each volume to keep. Without it, all are
                    kept.
                historyLimit:
                  type: integer
                  minimum: 1
                  description: >-
                    How many finished BackupSessions of keywake's making to
                    keep.
                  default: 5
                timeout:
                  type: string
                  maxLength: 2048
                  description: How long one run may take, for all its volumes.
                  default: 6h
                drill:
                  type: object
                  properties:
                    schedule:
                      type: string
                      minLength: 1
                      description: A cron schedule, in spec.timeZone.
                    size:
                      x-kubernetes-int-or-string: true
                      description: The size of the scratch space, such as "10Gi".
                    storageClassName:
                      type: string
                      description: >-
                        Makes it an ephemeral claim of this class and size, and
                        not an emptyDir.
                    image:
                      type: string
                      maxLength: 1024
                      description: The command's image. The default is restic's.
                    command:
                      type: array
                      items:
                        type: string
                      minItems: 1
                      maxItems: 200
                      description: >-
                        Checks the restored files, which are in /data. It must
                        exit with 0.
                    env:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: Its name.
                          value:
                            type: string
                            description: Its value.
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: Its name.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: The key.
                                  optional:
                                    type: boolean
                                    description: The object or the key may be missing.
                                required:
                                  - name
                                  - key
                                description: A key of a Secret.
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: Its name.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: The key.
                                  optional:
                                    type: boolean
                                    description: The object or the key may be missing.
                                required:
                                  - name
                                  - key
                                description: A key of a ConfigMap.
                            description: Where its value comes from.
                        required:
                          - name
                      maxItems: 200
                      description: The command's variables, as in a container.
                    allowOtherOwners:
                      type: boolean
                      description: Succeeds though owners or modes could not be restored.
                  required:
                    - schedule
                  description: Proves on a schedule that the latest snapshots restore.
                podSecurityContext:
                  type: object
                  properties:
                    runAsUser:
                      type: integer
                      minimum: 0
                      description: >-
                        The user that restic runs as. The default is root, who
                        can read every file.
                    runAsGroup:
                      type: integer
                      minimum: 0
                      description: Its group.
                    runAsNonRoot:
                      type: boolean
                      description: Refuse to run as root. It needs runAsUser.
                    supplementalGroups:
                      type: array
                      items:
                        type: integer
                        minimum: 0
                      description: More groups.
                    fsGroup:
                      type: integer
                      minimum: 0
                      description: >-
                        The group that Kubernetes gives the volumes that the Job
                        writes to.
                    fsGroupChangePolicy:
                      enum:
                        - Always
                        - OnRootMismatch
                      type: string
                      description: When it does so. The default is OnRootMismatch.
                    seLinuxOptions:
                      type: object
                      additionalProperties:
                        type: string
                      description: The SELinux user, role, type and level.
                    seccompProfile:
                      type: object
                      additionalProperties:
                        type: string
                      description: The seccomp type, by default RuntimeDefault.
                  description: As in a Pod, for the Jobs. A Repository's is the default.
                resources:
                  type: object
                  properties:
                    requests:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                      description: What the container is sure to get.
                    limits:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                      description: What it may use at most.
                  description: >-
                    As in a container, for the Jobs. A Repository's are the
                    default.
                serviceAccountName:
                  type: string
                  description: >-
                    The Jobs' ServiceAccount, which must consent by
                    keywake.dev/backups-for.
                podLabels:
                  type: object
                  additionalProperties:
                    type: string
                  description: More labels for the Jobs' pods.
                nodeSelector:
                  type: object
                  additionalProperties:
                    type: string
                  description: As in a Pod, for the Jobs.
                tolerations:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        description: The taint's key.
                      operator:
                        enum:
                          - Equal
                          - Exists
                        type: string
                        description: How the value is compared.
                      value:
                        type: string
                        description: The taint's value.
                      effect:
                        type: string
                        description: The taint's effect.
                      tolerationSeconds:
                        type: integer
                        description: How long the pod stays on a node that gets the taint.
                  description: As in a Pod, for the Jobs.
                priorityClassName:
                  type: string
                  description: As in a Pod, for the Jobs.
                imagePullSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: Its name.
                    required:
                      - name
                  description: As in a Pod, for the Jobs.
              required:
                - repository
              x-kubernetes-validations:
                - rule: has(self.target) != has(self.dump)
                  message: give either target or dump
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Ready, Paused, Pending, Failing, Blocked, Invalid.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                claims:
                  type: array
                  items:
                    type: string
                  description: The claims that the next run backs up.
                lastScheduleTime:
                  type: string
                  format: date-time
                  description: When the schedule last started a run.
                nextScheduleTime:
                  type: string
                  format: date-time
                  description: When the next one is due.
                nextRetryTime:
                  type: string
                  format: date-time
                  description: When a run that failed for a passing cause is tried again.
                lastSuccessTime:
                  type: string
                  format: date-time
                  description: When a run last succeeded.
                drills:
                  type: array
                  items:
                    type: object
                    properties:
                      claim:
                        type: string
                        description: The claim, or dump/NAME.
                      inputs:
                        type: string
                        description: >-
                          A digest of the repository, and of the fields that say
                          what is backed up and drilled.
                      time:
                        type: string
                        format: date-time
                        description: When a drill last succeeded.
                      snapshot:
                        type: string
                        description: The snapshot that it restored.
                      failure:
                        type: string
                        description: Why a drill has failed since.
                    required:
                      - claim
                      - inputs
                  description: What drills have shown of each claim.
                lastProvenRestoreTime:
                  type: string
                  format: date-time
                  description: Their oldest time, once every claim with a backup has one.
---
metadata:
  name: backupsessions.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: BackupSession
    plural: backupsessions
    singular: backupsession
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Configuration
          type: string
          jsonPath: .spec.configuration
        - name: Retention
          type: string
          jsonPath: .status.retention.phase
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: One run of a BackupConfiguration. Create one to back up now.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                configuration:
                  type: string
                  description: The name of a BackupConfiguration in this namespace.
              required:
                - configuration
              x-kubernetes-validations:
                - rule: self == oldSelf
                  message: a session cannot change; create another
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Pending, Running, Succeeded, Failed.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                repository:
                  type: string
                  description: The Repository that it writes to.
                startTime:
                  type: string
                  format: date-time
                  description: When its turn came. The timeout counts from here.
                completionTime:
                  type: string
                  format: date-time
                  description: When it ended.
                volumes:
                  type: array
                  items:
                    type: object
                    properties:
                      claim:
                        type: string
                        description: The PersistentVolumeClaim, or dump/NAME.
                      phase:
                        enum:
                          - Pending
                          - Running
                          - Succeeded
                          - Failed
                        type: string
                        description: Where its backup stands.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      snapshot:
                        type: string
                        description: The snapshot's ID.
                      files:
                        type: integer
                        description: How many files.
                      bytes:
                        type: integer
                        description: Their size.
                      duration:
                        type: string
                        description: How long restic took.
                      retains:
                        type: array
                        items:
                          type: string
                        description: >-
                          The newest snapshot of this claim, and of each earlier
                          one that retention covers.
                      earlierKept:
                        type: boolean
                        description: >-
                          An earlier claim, which may be another cluster's, has
                          snapshots outside retention.
                      otherWriterTime:
                        type: string
                        format: date-time
                        description: >-
                          When another claim of this name was last backed up,
                          while this one existed.
                      shrunk:
                        type: object
                        properties:
                          time:
                            type: string
                            format: date-time
                            description: When it was taken, rounded up.
                          files:
                            type: integer
                            description: How many files it has.
                          bytes:
                            type: integer
                            description: Their size.
                        required:
                          - time
                          - files
                          - bytes
                        description: >-
                          The snapshot after which the volume was nearly empty.
                          Retention waits until that is accepted.
                    required:
                      - claim
                      - phase
                  description: The result for each volume.
                retention:
                  type: object
                  properties:
                    phase:
                      enum:
                        - Pending
                        - Succeeded
                        - Failed
                        - Skipped
                      type: string
                      description: Where it stands.
                    reason:
                      type: string
                      description: The cause, in one word.
                    message:
                      type: string
                      description: The cause, and what to do about it.
                    removed:
                      type: integer
                      description: How many snapshots went.
                  required:
                    - phase
                  description: >-
                    The retention that follows the backup. It has no bearing on
                    phase.
---
metadata:
  name: restoresessions.keywake.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
  labels:
    app.kubernetes.io/name: keywake
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: keywake.dev
  names:
    kind: RestoreSession
    plural: restoresessions
    singular: restoresession
    categories:
      - keywake
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Phase
          type: string
          jsonPath: .status.phase
        - name: Target
          type: string
          jsonPath: .spec.target.name
        - name: Files
          type: integer
          jsonPath: .status.files
        - name: Taken
          type: date
          jsonPath: .status.snapshotTime
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: >-
            Restores one snapshot into one PersistentVolumeClaim or scratch
            space, once.
          required:
            - spec
          properties:
            spec:
              type: object
              properties:
                repository:
                  type: string
                  description: The name of a Repository in this namespace.
                target:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Its name.
                    create:
                      type: object
                      properties:
                        size:
                          x-kubernetes-int-or-string: true
                          description: Its size, such as "10Gi".
                        storageClassName:
                          type: string
                          description: Its class. The default is the cluster's.
                        accessModes:
                          type: array
                          items:
                            type: string
                          description: Its access modes. The default is ReadWriteOnce.
                        volumeName:
                          type: string
                          description: The PersistentVolume to bind it to.
                      required:
                        - size
                      description: Creates the claim, which must not exist yet.
                  required:
                    - name
                  description: The claim to restore into.
                scratch:
                  type: object
                  properties:
                    size:
                      x-kubernetes-int-or-string: true
                      description: The size of the scratch space, such as "10Gi".
                    storageClassName:
                      type: string
                      description: >-
                        Makes it an ephemeral claim of this class and size, and
                        not an emptyDir.
                    image:
                      type: string
                      maxLength: 1024
                      description: The command's image. The default is restic's.
                    command:
                      type: array
                      items:
                        type: string
                      minItems: 1
                      maxItems: 200
                      description: >-
                        Checks the restored files, which are in /data. It must
                        exit with 0.
                    env:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: Its name.
                          value:
                            type: string
                            description: Its value.
                          valueFrom:
                            type: object
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: Its name.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: The key.
                                  optional:
                                    type: boolean
                                    description: The object or the key may be missing.
                                required:
                                  - name
                                  - key
                                description: A key of a Secret.
                              configMapKeyRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: Its name.
                                  key:
                                    type: string
                                    minLength: 1
                                    maxLength: 253
                                    description: The key.
                                  optional:
                                    type: boolean
                                    description: The object or the key may be missing.
                                required:
                                  - name
                                  - key
                                description: A key of a ConfigMap.
                            description: Where its value comes from.
                        required:
                          - name
                      maxItems: 200
                      description: The command's variables, as in a container.
                  description: >-
                    In place of target, space that is thrown away afterwards, as
                    for a drill.
                source:
                  type: object
                  properties:
                    name:
                      type: string
                      description: Its name.
                    dump:
                      type: string
                      description: >-
                        In place of name, the BackupConfiguration whose dumps to
                        choose from.
                    namespace:
                      type: string
                      description: The namespace that it was backed up in.
                  description: >-
                    The claim whose snapshots to choose from. The default is the
                    target.
                snapshot:
                  type: string
                  maxLength: 2048
                  description: A snapshot's ID, or "latest".
                  default: latest
                before:
                  type: string
                  maxLength: 2048
                  description: >-
                    Takes the latest snapshot before this time:
                    "2026-03-01T04:00:00Z".
                include:
                  type: array
                  items:
                    type: string
                    maxLength: 1024
                  minItems: 1
                  maxItems: 200
                  description: >-
                    Restores only these files and folders, given from the root
                    of the volume.
                allowOtherOwners:
                  type: boolean
                  description: Succeeds though owners or modes could not be restored.
                allowInUse:
                  type: boolean
                  description: Restores even while a pod uses the claim.
                  default: false
                deleteExtraFiles:
                  type: boolean
                  description: Removes the files that the snapshot does not hold.
                  default: false
                allowNoSnapshot:
                  type: boolean
                  description: >-
                    Succeeds, and restores nothing, if the source has no
                    snapshot at all.
                  default: false
                timeout:
                  type: string
                  maxLength: 2048
                  description: How long it may take.
                  default: 6h
                podSecurityContext:
                  type: object
                  properties:
                    runAsUser:
                      type: integer
                      minimum: 0
                      description: >-
                        The user that restic runs as. The default is root, who
                        can read every file.
                    runAsGroup:
                      type: integer
                      minimum: 0
                      description: Its group.
                    runAsNonRoot:
                      type: boolean
                      description: Refuse to run as root. It needs runAsUser.
                    supplementalGroups:
                      type: array
                      items:
                        type: integer
                        minimum: 0
                      description: More groups.
                    fsGroup:
                      type: integer
                      minimum: 0
                      description: >-
                        The group that Kubernetes gives the volumes that the Job
                        writes to.
                    fsGroupChangePolicy:
                      enum:
                        - Always
                        - OnRootMismatch
                      type: string
                      description: When it does so. The default is OnRootMismatch.
                    seLinuxOptions:
                      type: object
                      additionalProperties:
                        type: string
                      description: The SELinux user, role, type and level.
                    seccompProfile:
                      type: object
                      additionalProperties:
                        type: string
                      description: The seccomp type, by default RuntimeDefault.
                  description: As in a Pod, for the Jobs. A Repository's is the default.
                resources:
                  type: object
                  properties:
                    requests:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                      description: What the container is sure to get.
                    limits:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                      description: What it may use at most.
                  description: >-
                    As in a container, for the Jobs. A Repository's are the
                    default.
                serviceAccountName:
                  type: string
                  description: >-
                    The Jobs' ServiceAccount, which must consent by
                    keywake.dev/backups-for.
                podLabels:
                  type: object
                  additionalProperties:
                    type: string
                  description: More labels for the Jobs' pods.
                nodeSelector:
                  type: object
                  additionalProperties:
                    type: string
                  description: As in a Pod, for the Jobs.
                tolerations:
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                        description: The taint's key.
                      operator:
                        enum:
                          - Equal
                          - Exists
                        type: string
                        description: How the value is compared.
                      value:
                        type: string
                        description: The taint's value.
                      effect:
                        type: string
                        description: The taint's effect.
                      tolerationSeconds:
                        type: integer
                        description: How long the pod stays on a node that gets the taint.
                  description: As in a Pod, for the Jobs.
                priorityClassName:
                  type: string
                  description: As in a Pod, for the Jobs.
                imagePullSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                        description: Its name.
                    required:
                      - name
                  description: As in a Pod, for the Jobs.
              required:
                - repository
              x-kubernetes-validations:
                - rule: has(self.target) != has(self.scratch)
                  message: give either target or scratch
                - rule: self == oldSelf
                  message: a session cannot change; create another
            status:
              type: object
              properties:
                phase:
                  type: string
                  description: One of Pending, Running, Succeeded, Failed.
                observedGeneration:
                  type: integer
                  description: The generation that this status describes.
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        enum:
                          - 'True'
                          - 'False'
                          - Unknown
                        type: string
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, and what to do about it.
                      observedGeneration:
                        type: integer
                        description: The generation that it describes.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                  description: Ready says whether all is as the spec asks.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                startTime:
                  type: string
                  format: date-time
                  description: When keywake took it up. The timeout counts from here.
                completionTime:
                  type: string
                  format: date-time
                  description: When it ended.
                restoredTime:
                  type: string
                  format: date-time
                  description: >-
                    When keywake found the files restored, with the claim yet to
                    be marked.
                found:
                  type: object
                  properties:
                    snapshot:
                      type: string
                      description: Its ID. There is none if allowNoSnapshot applies.
                    time:
                      type: string
                      format: date-time
                      description: When it was taken.
                    host:
                      type: string
                      description: Its namespace and claim.
                    bytes:
                      type: integer
                      description: The size that its backup recorded.
                  description: The snapshot that it has chosen.
                claimUid:
                  type: string
                  description: The UID of the claim that it writes to.
                incomplete:
                  type: boolean
                  description: It failed after it may have written files.
                snapshotTime:
                  type: string
                  format: date-time
                  description: When the snapshot was taken.
                snapshot:
                  type: string
                  description: The snapshot's ID.
                files:
                  type: integer
                  description: How many files.
                bytes:
                  type: integer
                  description: Their size.
                duration:
                  type: string
                  description: How long restic took.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keywake
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, get, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get, list, patch, watch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, patch, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch]
  - apiGroups: ["apiextensions.k8s.io"]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: ["apps"]
    resources: [daemonsets]
    verbs: [get, list, patch, watch]
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [get, list, patch, watch]
  - apiGroups: ["apps"]
    resources: [replicasets]
    verbs: [get, list, patch, watch]
  - apiGroups: ["apps"]
    resources: [statefulsets]
    verbs: [get, list, patch, watch]
  - apiGroups: ["apps.openshift.io"]
    resources: [deploymentconfigs]
    verbs: [get, list, patch, watch]
  - apiGroups: ["argoproj.io"]
    resources: [rollouts]
    verbs: [get, list, patch, watch]
  - apiGroups: ["authentication.k8s.io"]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: ["authorization.k8s.io"]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: ["batch"]
    resources: [cronjobs]
    verbs: [get, list, watch]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: ["cert-manager.io"]
    resources: [certificates]
    verbs: [get, list, watch]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [list]
  - apiGroups: ["keywake.dev"]
    resources: [bucketnotifications]
    verbs: [get, list, patch, watch]
  - apiGroups: ["keywake.dev"]
    resources: [bucketnotifications/status]
    verbs: [patch]
  - apiGroups: ["keywake.dev"]
    resources: [buckettopics]
    verbs: [get, list, patch, watch]
  - apiGroups: ["keywake.dev"]
    resources: [buckettopics/status]
    verbs: [patch]
  - apiGroups: ["keywake.dev"]
    resources: [objectstores]
    verbs: [get, list, watch]
  - apiGroups: ["keywake.dev"]
    resources: [objectstores/status]
    verbs: [patch]
  - apiGroups: ["keywake.dev"]
    resources: [registries]
    verbs: [get, list, watch]
  - apiGroups: ["keywake.dev"]
    resources: [registries/status]
    verbs: [patch]
  - apiGroups: ["keywake.dev"]
    resources: [rotatingsecrets]
    verbs: [get, list, patch, watch]
  - apiGroups: ["keywake.dev"]
    resources: [rotatingsecrets/status]
    verbs: [patch]
  - apiGroups: ["keywake.dev"]
    resources: [secrettemplates]
    verbs: [get, list, watch]
  - apiGroups: ["keywake.dev"]
    resources: [secrettemplates/status]
    verbs: [patch]
---
# Lets a CI job call keywake. Kubernetes knows neither verb, so this gives no access to any object.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keywake-trigger
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
rules:
  - apiGroups: [keywake.dev]
    resources:
      - all
      - bucketnotifications
      - buckettopics
      - certificates
      - configmaps
      - cronjobs
      - daemonsets
      - deploymentconfigs
      - deployments
      - jobs
      - objectstores
      - persistentvolumeclaims
      - pods
      - podtemplates
      - registries
      - replicasets
      - rollouts
      - rotatingsecrets
      - secrets
      - secrettemplates
      - serviceaccounts
      - services
      - statefulsets
    verbs: [trigger, trace]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keywake
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keywake }
subjects:
  - kind: ServiceAccount
    name: keywake
    namespace: "keywake-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: keywake-own
  namespace: "keywake-system"
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete, get, list, patch, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, get, list, watch]
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [create, delete, get, list, patch, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: keywake-own
  namespace: "keywake-system"
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: keywake-own }
subjects:
  - kind: ServiceAccount
    name: keywake
    namespace: "keywake-system"
---
apiVersion: v1
kind: Service
metadata:
  name: keywake
  namespace: "keywake-system"
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
spec:
  selector:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
  ports:
    - { name: http, port: 8080, targetPort: http, appProtocol: http }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keywake
  namespace: "keywake-system"
  labels:
    app.kubernetes.io/name: keywake
    app.kubernetes.io/instance: "keywake"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: operator
    app.kubernetes.io/part-of: keywake
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      app.kubernetes.io/name: keywake
      app.kubernetes.io/instance: "keywake"
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
        app.kubernetes.io/instance: keywake
        app.kubernetes.io/name: keywake
        app.kubernetes.io/part-of: keywake
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: keywake
      automountServiceAccountToken: true
      enableServiceLinks: false
      containers:
        - name: keywake
          image: "localhost/keywake:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - "--controllers=certificate,mirror,pull-secret,registry,rotating-secret,template,topic,workload"
            - "--listen=:8080"
            - "--rotation-hooks=false"
            - "--system-namespace=keywake-system"
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http, scheme: HTTP }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: HTTP }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: HTTP }
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 160Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: keywake
              app.kubernetes.io/instance: "keywake"
