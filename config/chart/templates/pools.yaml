{{- $pools := .Values.pools | default list }}
{{- with .Values.volumeGroup }}
{{- $pools = prepend $pools (dict "name" "default" "spec" (dict "lvm" (dict "volumeGroup" .))) }}
{{- end }}
{{- /*
Helm cannot install a CRD and an object of its kind in one step. So the first install creates the pools in a hook,
marked as this release's, and the next upgrade adopts them as ordinary resources.
*/}}
{{- $asHook := and .Values.crds.install (not (.Capabilities.APIVersions.Has "localvolume.io/v1/LocalPool")) }}
{{- $seen := dict }}
{{- range $pools }}
{{- if hasKey $seen .name }}
{{- fail (printf "two pools are named %q (volumeGroup makes the pool \"default\")" .name) }}
{{- end }}
{{- $_ := set $seen .name true }}
---
apiVersion: localvolume.io/v1
kind: LocalPool
metadata:
  name: {{ .name | quote }}
  labels: {{- include "localvolume.labels" "pool" | nindent 4 }}
    app.kubernetes.io/managed-by: Helm
  annotations:
    # Volumes outlive the release and need their pool, whose finalizer nobody would be left to remove.
    helm.sh/resource-policy: keep
    {{- if $asHook }}
    helm.sh/hook: post-install,post-upgrade
    # The default policy would delete a pool that is already there.
    helm.sh/hook-delete-policy: hook-failed
    meta.helm.sh/release-name: {{ $.Release.Name | quote }}
    meta.helm.sh/release-namespace: {{ $.Release.Namespace | quote }}
    {{- end }}
spec: {{- toYaml .spec | nindent 2 }}
{{- end }}
