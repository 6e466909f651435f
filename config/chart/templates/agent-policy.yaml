# RBAC cannot say "only its own node" or "only these fields". This policy does, for every write that RBAC allows an agent.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: localvolume-agent
  labels: {{- include "localvolume.labels" "agent" | nindent 4 }}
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
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:localvolume-agent'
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: localvolume-agent
  labels: {{- include "localvolume.labels" "agent" | nindent 4 }}
spec:
  policyName: localvolume-agent
  validationActions: [Deny]
