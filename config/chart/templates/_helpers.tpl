{{/* Takes the component's name. Object names are fixed: the CRDs allow one installation in a cluster. */}}
{{- define "localvolume.labels" -}}
app.kubernetes.io/name: localvolume
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* A pod's labels and annotations. The labels that select it win over podLabels. Takes (list COMPONENT ROLE_VALUES). */}}
{{- define "localvolume.podMetadata" -}}
{{- $role := index . 1 -}}
labels: {{- merge (include "localvolume.labels" (index . 0) | fromYaml) ($role.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $role.podAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The pod fields that both roles share. Takes (list $ ROLE_VALUES). */}}
{{- define "localvolume.pod" -}}
{{- $root := index . 0 }}
{{- $role := index . 1 -}}
enableServiceLinks: false
{{- with $role.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- if $role.hostNetwork }}
hostNetwork: true
{{- end }}
{{- with $role.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $role.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $role.affinity }}
affinity: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "localvolume.image" -}}
{{- $tagged := printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- list $tagged .Values.image.digest | compact | join "@" }}
{{- end }}

{{/* The container fields that both roles share. Takes (list $ ROLE_VALUES). */}}
{{- define "localvolume.container" -}}
{{- $root := index . 0 }}
{{- $role := index . 1 -}}
image: {{ include "localvolume.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
ports:
  - name: metrics
    containerPort: {{ $role.port }}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: {{ $role.probes.timeoutSeconds }}
  failureThreshold: {{ div (add1 $role.probes.startupSeconds) 2 }}
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 20
  timeoutSeconds: {{ $role.probes.timeoutSeconds }}
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 5
  timeoutSeconds: {{ $role.probes.timeoutSeconds }}
{{- with $role.resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "localvolume.readCRDs" -}}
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
{{- end }}

{{/* OpenShift admits a pod only under constraints that its account may use. Elsewhere this rule grants nothing. */}}
{{- define "localvolume.useConstraints" -}}
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [{{ . }}]
  verbs: [use]
{{- end }}

{{/* A role's service account, bound to the ClusterRole and the Role of its name. Takes (list $ COMPONENT). */}}
{{- define "localvolume.account" -}}
{{- $namespace := (index . 0).Release.Namespace | quote }}
{{- $component := index . 1 -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: localvolume-{{ $component }}
  namespace: {{ $namespace }}
  labels: {{- include "localvolume.labels" $component | nindent 4 }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: localvolume-{{ $component }}
  {{- if eq $kind "Role" }}
  namespace: {{ $namespace }}
  {{- end }}
  labels: {{- include "localvolume.labels" $component | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: localvolume-{{ $component }}
subjects:
  - kind: ServiceAccount
    name: localvolume-{{ $component }}
    namespace: {{ $namespace }}
{{- end }}
{{- end }}

{{/* Not empty unless protectNodes is false. After `helm upgrade --reuse-values` from an older chart, it is missing. */}}
{{- define "localvolume.protectNodes" -}}
{{- if ne (toString .Values.protectNodes) "false" }}true{{ end }}
{{- end }}

{{/* Not empty if backups.enabled is set. After `helm upgrade --reuse-values` from an older chart, `backups` is missing. */}}
{{- define "localvolume.backups" -}}
{{- if (.Values.backups).enabled }}true{{ end }}
{{- end }}
