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
spec:
  replicas: {{ $role.replicas }}
  {{- if $role.hostNetwork }}
  # A new pod needs the old one's port.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "localvolume.labels" "controller" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "localvolume.labels" "controller" | nindent 8 }}
      {{- with $role.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: localvolume-controller
      {{- include "localvolume.pod" (list $ $role) | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "localvolume.labels" "controller" | nindent 20 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            - --listen=:{{ $role.port }}
            - --node-grace={{ .Values.nodeGrace }}
            - --leak-retention={{ .Values.leakRetention }}
            - --max-missing-nodes={{ .Values.maxMissingNodes }}
            - --topology-key={{ .Values.topologyKey }}
            - --log-level={{ .Values.logLevel }}
            {{- if not .Values.capacity }}
            - --no-capacity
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
