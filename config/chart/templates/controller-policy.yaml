{{- if include "localvolume.protectNodes" . }}
# RBAC can only let the controller patch all of a Node. This policy holds it to the marks that keep autoscalers away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: localvolume-controller
  labels: {{- include "localvolume.labels" "controller" | nindent 4 }}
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
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:localvolume-controller'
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: localvolume-controller
  labels: {{- include "localvolume.labels" "controller" | nindent 4 }}
spec:
  policyName: localvolume-controller
  validationActions: [Deny]
{{- end }}
