{{- with .Values.monitoring.podMonitors }}
{{- if .enabled }}
{{- $monitors := . }}
{{- range $component := list "controller" "agent" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: localvolume-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "localvolume.labels" $component | fromYaml) $monitors.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "localvolume.labels" $component | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      {{- /* A metric's node is the one that it speaks of, not the one that the scraped pod runs on. */}}
      honorLabels: true
      {{- with $monitors.interval }}
      interval: {{ . | quote }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.rules }}
{{- if .enabled }}
{{- $options := . }}
{{- $groups := ($.Files.Get "files/rules.yaml" | fromYaml).groups }}
{{- $alerts := list }}
{{- range $group := $groups }}
  {{- $kept := list }}
  {{- range $rule := $group.rules }}
    {{- if $rule.alert }}
      {{- $alerts = append $alerts $rule.alert }}
      {{- $_ := set $rule.annotations "runbook_url" (print $options.runbookPrefix $rule.annotations.runbook_url) }}
      {{- $_ := merge $rule.labels $options.alertLabels }}
    {{- end }}
    {{- if not (has $rule.alert $options.disabled) }}
      {{- $kept = append $kept $rule }}
    {{- end }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range .disabled }}
  {{- if not (has . $alerts) }}
    {{- fail (printf "monitoring.rules.disabled: there is no alert %s; the alerts are %s" . (uniq $alerts | join ", ")) }}
  {{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: localvolume
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "localvolume.labels" "monitoring" | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: localvolume-dashboard
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  labels: {{- merge (include "localvolume.labels" "monitoring" | fromYaml) .labels | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  localvolume.json: | {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
