{{- if include "localvolume.backups" . }}
# Whoever can create any Job in a namespace can read its Secrets and act as its service accounts. This policy holds the
# controller to the operator's own program, with no API token and nothing of the node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: localvolume-jobs
  labels: {{- include "localvolume.labels" "controller" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [batch]
        apiVersions: ["*"]
        resources: [jobs]
        operations: [CREATE, DELETE]
  matchConditions:
    - name: is-controller
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:localvolume-controller'
  variables:
    - name: isDeletion
      expression: request.operation == 'DELETE'
    - name: job
      expression: "variables.isDeletion ? oldObject : object"
    - name: pod
      expression: variables.job.spec.template.spec
    - name: container
      expression: variables.pod.containers[0]
  validations:
    - expression: "'localvolume.io/job-of' in variables.job.metadata.?labels.orValue({})"
      reason: Forbidden
      message: the controller may create and delete only Jobs with the label localvolume.io/job-of
    - expression: >-
        variables.isDeletion || size(variables.pod.containers) == 1 && !has(variables.pod.initContainers) &&
        variables.container.image == '{{ include "localvolume.image" . }}' &&
        variables.container.?command == optional.of(['node', '/opt/localvolume/localvolume.mjs', 'job']) &&
        !has(variables.container.env) && !has(variables.container.lifecycle) && !has(variables.container.workingDir) &&
        !has(variables.container.startupProbe) && !has(variables.container.livenessProbe) &&
        !has(variables.container.readinessProbe) && !has(variables.container.ports) &&
        variables.container.terminationMessagePath == '/dev/termination-log' &&
        variables.container.?envFrom.orValue([]).all(source, has(source.secretRef) && !has(source.prefix))
      reason: Forbidden
      message: the controller's Jobs may run only the command job of the operator's image, with a Secret as their environment
    - expression: >-
        variables.isDeletion || variables.pod.?automountServiceAccountToken == optional.of(false) &&
        !has(variables.pod.serviceAccountName) && !has(variables.job.spec.template.metadata.annotations) &&
        !has(variables.pod.hostNetwork) && !has(variables.pod.hostPID) && !has(variables.pod.hostIPC) &&
        !has(variables.pod.hostAliases) && !has(variables.pod.dnsConfig) && !has(variables.pod.resourceClaims) &&
        !has(variables.pod.securityContext.sysctls) &&
        variables.container.?securityContext.?allowPrivilegeEscalation == optional.of(false) &&
        !has(variables.container.securityContext.privileged) &&
        variables.container.securityContext.?capabilities.?add.orValue([]).all(name,
          name in ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'MKNOD', 'SETFCAP'])
      reason: Forbidden
      message: the controller's Jobs may have no API token, no privileges and nothing of their node
    - expression: >-
        variables.isDeletion ||
        variables.pod.?volumes.orValue([]).all(volume, has(volume.persistentVolumeClaim) || has(volume.emptyDir) || has(volume.secret)) &&
        variables.container.?volumeMounts.orValue([]).all(mount, mount.mountPath.matches('^/(tmp|secret|data/[a-z0-9][-.a-z0-9]*)$')) &&
        variables.container.?volumeDevices.orValue([]).all(device, device.devicePath.matches('^/data/[a-z0-9][-.a-z0-9]*$'))
      reason: Forbidden
      message: the controller's Jobs may mount only claims, a Secret and an empty directory, and none of them over the program
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: localvolume-jobs
  labels: {{- include "localvolume.labels" "controller" | nindent 4 }}
spec:
  policyName: localvolume-jobs
  validationActions: [Deny]
{{- end }}
