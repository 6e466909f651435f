# Generated from config/chart by make generate. Apply crds/ first.
# The CRDs are not in this file, so that deleting what it holds leaves every volume in place.
apiVersion: v1
kind: Namespace
metadata:
  name: localvolume-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# GKE admits the system priority classes only in a namespace that has a quota for them. The number is no real limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: localvolume-critical-pods
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: quota
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: ["system-cluster-critical","system-node-critical"]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: localvolume-agent
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: agent
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: localvolume-controller
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: localvolume-agent
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: agent
rules:
  - apiGroups: [localvolume.io]
    resources: [localvolumes, localsnapshots, localreplicas, localpools]
    verbs: [get, list, watch]
  - apiGroups: [localvolume.io]
    resources: [leakedvolumes]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [localvolume.io]
    resources: [localnodes]
    verbs: [get, create]
  - apiGroups: [localvolume.io]
    resources: [localvolumes/status, localsnapshots/status, localreplicas/status, leakedvolumes/status, localnodes/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - leakedvolumes.localvolume.io
      - localbackups.localvolume.io
      - localmoves.localvolume.io
      - localnodes.localvolume.io
      - localpools.localvolume.io
      - localreplicas.localvolume.io
      - localrestores.localvolume.io
      - localsnapshots.localvolume.io
      - localsnapshotschedules.localvolume.io
      - localvolumes.localvolume.io
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: localvolume-controller
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: controller
rules:
  - apiGroups: [localvolume.io]
    resources: [localvolumes, localreplicas, leakedvolumes, localmoves]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [localvolume.io]
    resources: [localrestores, localsnapshotschedules, localpools]
    verbs: [get, list, watch, patch]
  # A restore makes deleted snapshots and claims again, in their own namespaces. A schedule makes and deletes snapshots
  # and LocalBackups.
  - apiGroups: [localvolume.io]
    resources: [localsnapshots, localbackups]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [localvolume.io]
    resources:
      - localvolumes/status
      - localreplicas/status
      - leakedvolumes/status
      - localsnapshots/status
      - localpools/status
      - localmoves/status
      - localrestores/status
      - localbackups/status
      - localsnapshotschedules/status
    verbs: [patch]
  - apiGroups: [localvolume.io]
    resources: [localnodes]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  # Under a quota, a restore has a claim ask for larger data before it gets that, and kept data is limited.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  # It marks the Nodes that hold data, for autoscalers. The admission policy localvolume-controller allows no more.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # A restore deletes the pods of its claims. In an ephemeral pool, those of a claim whose disk is gone go with it.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  # A move stops the pod that uses its volumes.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, volumeattributesclasses]
    verbs: [list, watch]
  # None of these is read until an agent or a volume uses CSI.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshots]
    verbs: [get, list, watch, create]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents/status]
    verbs: [patch]
  # RBAC cannot limit a create to one name.
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    verbs: [create]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    resourceNames: [localvolume.io]
    verbs: [get, patch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - leakedvolumes.localvolume.io
      - localbackups.localvolume.io
      - localmoves.localvolume.io
      - localnodes.localvolume.io
      - localpools.localvolume.io
      - localreplicas.localvolume.io
      - localrestores.localvolume.io
      - localsnapshots.localvolume.io
      - localsnapshotschedules.localvolume.io
      - localvolumes.localvolume.io
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: localvolume-view
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: view
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [localvolume.io]
    resources: [localsnapshots, localsnapshotschedules, localrestores, localbackups]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: localvolume-edit
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: edit
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [localvolume.io]
    resources: [localsnapshots, localsnapshotschedules, localrestores, localbackups]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: localvolume-agent
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: localvolume-agent
subjects:
  - kind: ServiceAccount
    name: localvolume-agent
    namespace: "localvolume-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: localvolume-controller
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: localvolume-controller
subjects:
  - kind: ServiceAccount
    name: localvolume-controller
    namespace: "localvolume-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: localvolume-agent
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: agent
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: localvolume-controller
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: controller
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [storage.k8s.io]
    resources: [csistoragecapacities]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: localvolume-agent
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: localvolume-agent
subjects:
  - kind: ServiceAccount
    name: localvolume-agent
    namespace: "localvolume-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: localvolume-controller
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: localvolume-controller
subjects:
  - kind: ServiceAccount
    name: localvolume-controller
    namespace: "localvolume-system"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: localvolume-agent
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: agent
spec:
  # Pods keep their volumes while an agent restarts, and one dead node must not stop the roll-out.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  selector:
    matchLabels:
      app.kubernetes.io/name: localvolume
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/name: localvolume
    spec:
      serviceAccountName: localvolume-agent
      # The agent runs the host's own tools in the namespaces of the host's process 1.
      hostPID: true
      # An agent stops as soon as its running commands have ended. The longest, mkfs, may take 10 minutes.
      terminationGracePeriodSeconds: 630
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          args:
            - agent
            - --node-name=$(NODE_NAME)
            - --namespace=localvolume-system
            - --listen=:8080
            - --nsenter
            - --scan-interval=60s
            - --log-level=info
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          securityContext:
            privileged: true
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
          image: "localvolume-operator:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: metrics
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 20m
              memory: 128Mi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: localvolume-controller
  namespace: "localvolume-system"
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: controller
  annotations:
    # The chart's next upgrade reads from this which pools are already part of the release.
    localvolume.io/chart-pools: ""
spec:
  replicas: 2
  # These are the defaults. Unless they are named, a server-side apply cannot remove them for the type Recreate.
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
  selector:
    matchLabels:
      app.kubernetes.io/name: localvolume
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: localvolume
    spec:
      serviceAccountName: localvolume-controller
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: localvolume
                    app.kubernetes.io/component: controller
      # The image names the user. OpenShift picks one of its own, and refuses a pod that asks for another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          args:
            - controller
            - --namespace=localvolume-system
            - --listen=:8080
            - --node-grace=5m
            - --leak-retention=168h
            - --max-missing-nodes=10%
            - --topology-key=kubernetes.io/hostname
            - --log-level=info
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          image: "localvolume-operator:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: metrics
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 192Mi
---
# RBAC cannot say "only its own node" or "only these fields". This policy does, for every write that RBAC allows an agent.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: localvolume-agent
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: agent
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [localvolume.io]
        apiVersions: ["*"]
        resources: ["*/*"]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        resources: [leases]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [events]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: is-agent
      expression: request.userInfo.username == 'system:serviceaccount:localvolume-system:localvolume-agent'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([''])[0]
    - name: resource
      expression: request.resource.resource
    - name: isStorage
      expression: variables.resource in ['localvolumes', 'localsnapshots', 'localreplicas', 'leakedvolumes']
    # The object before and after the write: both must be the agent's own.
    - name: versions
      expression: "[dyn(oldObject), dyn(object)].filter(o, o != null)"
    - name: statuses
      expression: variables.versions.map(o, o.?status.orValue({}))
    - name: agentFields
      expression: "['volumeID', 'capacity', 'path', 'fsType', 'volumeMode', 'sizeEnforced', 'importedName', 'diskID', 'encrypted', 'keyFingerprint', 'creationTime', 'fence', 'copy', 'usage', 'blocks', 'conditions']"
    - name: agentConditions
      expression: "['StorageReady', 'InUse', 'Degraded', 'FilesystemFault']"
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: the agent's token names no node; it must be the token of a scheduled pod
    - expression: >-
        !variables.isStorage || variables.versions.all(o,
          (o.?status.?servedBy.orValue('') != '' ? o.status.servedBy : o.?spec.?nodeName.orValue('')) == variables.node)
      reason: Forbidden
      messageExpression: "'the agent of ' + variables.node + ' may write only objects of its own node'"
    - expression: variables.resource != 'localnodes' || variables.versions.all(o, o.metadata.name == variables.node)
      reason: Forbidden
      messageExpression: "'the agent of ' + variables.node + ' may write only its own LocalNode'"
    # A longer node name is shortened in the Lease's name, in a way that CEL cannot repeat.
    - expression: >-
        variables.resource != 'leases' || variables.versions.all(o,
          o.?spec.?holderIdentity.orValue('') == variables.node &&
          (size(variables.node) > 200 ? o.metadata.name.startsWith('agent-') : o.metadata.name == 'agent-' + variables.node))
      reason: Forbidden
      messageExpression: "'the agent of ' + variables.node + ' may write only its own Lease'"
    - expression: variables.resource != 'events' || variables.versions.all(o, o.?source.?host.orValue('') == variables.node)
      reason: Forbidden
      messageExpression: "'the agent of ' + variables.node + ' may write only Events whose source.host is its node'"
    # Each status is compared with the other, which catches a removed field as well as an added one.
    - expression: >-
        !variables.isStorage || variables.statuses.all(a, variables.statuses.all(b,
          a.all(field, field in variables.agentFields || (field in b && a[field] == b[field]))))
      reason: Forbidden
      messageExpression: "'an agent may change only these status fields: ' + variables.agentFields.join(', ')"
    - expression: >-
        !variables.isStorage || variables.statuses.all(a, variables.statuses.all(b,
          a.?conditions.orValue([]).all(c, c.type in variables.agentConditions || c in b.?conditions.orValue([]))))
      reason: Forbidden
      messageExpression: "'an agent may change only these conditions: ' + variables.agentConditions.join(', ')"
    - expression: >-
        variables.resource != 'leakedvolumes' || request.operation != 'CREATE' ||
        variables.versions.all(o, o.spec.reason == 'Unreferenced' && o.spec.deletionPolicy == 'Retain')
      reason: Forbidden
      message: an agent may create a LeakedVolume only with reason Unreferenced and deletionPolicy Retain
---
# RBAC can only let the controller patch all of a Node. This policy holds it to the marks that keep autoscalers away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: localvolume-controller
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: controller
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [nodes]
        operations: [UPDATE]
  matchConditions:
    - name: is-controller
      expression: request.userInfo.username == 'system:serviceaccount:localvolume-system:localvolume-controller'
  variables:
    - name: marks
      expression: "['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/scale-down-disabled']"
    - name: note
      expression: "'localvolume.io/protected-by'"
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: >-
        object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      reason: Forbidden
      message: the controller may change only annotations of a Node
    - expression: >-
        variables.after.all(key, key == variables.note || variables.before[?key] == variables.after[?key] ||
          (key in variables.marks && variables.after[key] == 'true'))
      reason: Forbidden
      messageExpression: "'the controller may set only these annotations of a Node, to true: ' + variables.marks.join(', ')"
    - expression: >-
        variables.before.all(key, key == variables.note || key in variables.after ||
          (key in variables.marks && key in variables.before[?variables.note].orValue('').split(',')))
      reason: Forbidden
      message: the controller may remove only the marks that it has set on a Node
---
# Warns of values that are valid but seldom meant. It refuses nothing, and speaks only when the value is new.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: localvolume-typos
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: typos
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [localvolume.io]
        apiVersions: ["*"]
        resources: [localvolumes, localpools]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: is-not-controller
      expression: request.userInfo.username != 'system:serviceaccount:localvolume-system:localvolume-controller'
  variables:
    - name: spec
      expression: dyn(object).spec
    - name: oldSpec
      expression: "oldObject == null ? dyn({}) : dyn(oldObject).spec"
    - name: field
      expression: "request.resource.resource == 'localvolumes' ? 'size' : 'reserve'"
    - name: amount
      expression: string(variables.spec[variables.field])
    - name: amountIsNew
      expression: "!(variables.field in variables.oldSpec) || string(variables.oldSpec[variables.field]) != variables.amount"
    - name: percent
      expression: variables.spec.?lvm.?thin.?overcommitPercent.orValue(100)
  validations:
    - expression: >-
        !(variables.amountIsNew && variables.amount.matches('^[+]?[0-9.]+$') &&
          double(variables.amount) > 0.0 && double(variables.amount) < 1048576.0)
      messageExpression: >-
        'spec.' + variables.field + ' is accepted, but ' + variables.amount + ' with no unit means ' + variables.amount +
        ' bytes. For gibibytes, write ' + variables.amount + 'Gi.'
    - expression: "!(variables.amountIsNew && variables.amount.endsWith('m'))"
      messageExpression: >-
        'spec.' + variables.field + ' is accepted, but the m in ' + variables.amount +
        ' means thousandths of a byte. For mebibytes, write ' + variables.amount.replace('m', 'Mi') + '.'
    # Half the thin pool or more may well be meant, to leave room for snapshots.
    - expression: >-
        variables.percent >= 50 || variables.percent == variables.oldSpec.?lvm.?thin.?overcommitPercent.orValue(100)
      messageExpression: >-
        'spec.lvm.thin.overcommitPercent is accepted, but ' + string(variables.percent) + ' means that only ' +
        string(variables.percent) + '% of the thin pool is handed out. For ' + string(variables.percent) +
        ' times its size, write ' + string(variables.percent) + '00.'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: localvolume-agent
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: agent
spec:
  policyName: localvolume-agent
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: localvolume-controller
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: controller
spec:
  policyName: localvolume-controller
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: localvolume-typos
  labels:
    app.kubernetes.io/name: localvolume
    app.kubernetes.io/component: typos
spec:
  policyName: localvolume-typos
  validationActions: [Warn]
