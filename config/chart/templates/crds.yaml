{{- /* Generated from crds/ by make generate. */}}
{{- if .Values.crds.install }}
{{- end }}
