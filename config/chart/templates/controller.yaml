{{- $role := .Values.controller }}
{{- if and $role.hostNetwork .Values.agent.hostNetwork (eq (int $role.port) (int .Values.agent.port)) }}
{{- fail "controller.port and agent.port must differ when both use hostNetwork" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: localvolume-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "localvolume.labels" "controller" | nindent 4 }}
  annotations:
    # The chart's next upgrade reads from this which pools are already part of the release.
    localvolume.io/chart-pools: {{ include "localvolume.pools" . | fromYaml | keys | sortAlpha | join "," | quote }}
spec:
  replicas: {{ $role.replicas }}
  {{- if $role.updateStrategy }}
  strategy: {{- toYaml $role.updateStrategy | nindent 4 }}
  {{- else if $role.hostNetwork }}
  # A new pod needs the old one's port.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- else }}
  # These are the defaults. Unless they are named, a server-side apply cannot remove them for the type Recreate.
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
  {{- end }}
  selector:
    matchLabels: {{- include "localvolume.labels" "controller" | nindent 6 }}
  template:
    metadata: {{- include "localvolume.podMetadata" (list "controller" $role) | nindent 6 }}
    spec:
      serviceAccountName: localvolume-controller
      {{- include "localvolume.pod" (list $ $role) | nindent 6 }}
      {{- if not $role.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "localvolume.labels" "controller" | nindent 20 }}
      {{- end }}
      # The image names the user. OpenShift picks one of its own, and refuses a pod that asks for another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            - --listen=:{{ $role.port }}
            - --node-grace={{ include "localvolume.duration" (dict "name" "nodeGrace" "value" .Values.nodeGrace "least" "0s") }}
            - --leak-retention={{ include "localvolume.duration" (dict "name" "leakRetention" "value" .Values.leakRetention "least" "1s") }}
            - --max-missing-nodes={{ include "localvolume.maxMissingNodes" .Values.maxMissingNodes }}
            - --topology-key={{ include "localvolume.topologyKey" .Values.topologyKey }}
            - --log-level={{ .Values.logLevel }}
            {{- if not .Values.capacity }}
            - --no-capacity
            {{- end }}
            {{- if not (include "localvolume.protectNodes" .) }}
            - --no-protect-nodes
            {{- end }}
            {{- if include "localvolume.backups" . }}
            {{- $backups := .Values.backups }}
            - --backup-image={{ include "localvolume.image" . }}
            - --backup-pull-policy={{ .Values.image.pullPolicy }}
            - {{ printf "--backup-resources=%s" ($backups.resources | default dict | toJson) | quote }}
            - --backup-patience={{ include "localvolume.duration" (dict "name" "backups.patience" "value" ($backups.patience | default "5m") "least" "1s" "most" "24h") }}
            - --backups-per-node={{ $backups.perNode | default 2 }}
            {{- end }}
            {{- range $role.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          {{- with $role.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          {{- include "localvolume.container" (list $ $role) | nindent 10 }}
