{{- $role := .Values.agent -}}
{{- /* helm upgrade --reuse-values brings no defaults for values that the former chart lacked. */ -}}
{{- $moves := merge (deepCopy (.Values.moves | default dict)) (dict "port" 7443) -}}
{{- $csi := merge (deepCopy (.Values.csi | default dict)) (dict "kubeletRoot" "/var/lib/kubelet") -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: localvolume-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "localvolume.labels" "agent" | nindent 4 }}
spec:
  {{- with $role.updateStrategy }}
  updateStrategy: {{- toYaml . | nindent 4 }}
  {{- else }}
  # Pods keep their volumes while an agent restarts, and one dead node must not stop the roll-out.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  {{- end }}
  selector:
    matchLabels: {{- include "localvolume.labels" "agent" | nindent 6 }}
  template:
    metadata: {{- include "localvolume.podMetadata" (list "agent" $role) | nindent 6 }}
    spec:
      serviceAccountName: localvolume-agent
      # The agent runs the host's own tools in the namespaces of the host's process 1.
      hostPID: true
      # An agent stops as soon as its running commands have ended. The longest, mkfs, may take 10 minutes.
      terminationGracePeriodSeconds: 630
      {{- include "localvolume.pod" (list $ $role) | nindent 6 }}
      containers:
        - name: agent
          args:
            - agent
            - --node-name=$(NODE_NAME)
            - --namespace={{ .Release.Namespace }}
            - --listen=:{{ $role.port }}
            - --nsenter
            - --scan-interval={{ include "localvolume.duration" (dict "name" "scanInterval" "value" .Values.scanInterval "least" "100ms" "most" "24h") }}
            - --log-level={{ .Values.logLevel }}
            {{- if $moves.enabled }}
            {{- if eq (int $moves.port) (int $role.port) }}{{ fail "moves.port must differ from agent.port" }}{{ end }}
            - --move-listen=[$(POD_IP)]:{{ $moves.port }}
            {{- end }}
            {{- if $csi.enabled }}
            - {{ printf "--csi-endpoint=unix://%s/plugins/localvolume.io/csi.sock" (clean $csi.kubeletRoot) | quote }}
            - {{ printf "--kubelet-root=%s" (clean $csi.kubeletRoot) | quote }}
            {{- end }}
            {{- range $role.extraArgs }}
            - {{ . | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- if $moves.enabled }}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- end }}
            {{- with $role.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          securityContext:
            privileged: true
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
          {{- include "localvolume.container" (list $ $role) | nindent 10 }}
      {{- if or $moves.enabled $csi.enabled }}
          volumeMounts:
            {{- if $moves.enabled }}
            - {name: tmp, mountPath: /tmp}
            {{- end }}
            {{- if $csi.enabled }}
            - {name: dev, mountPath: /dev}
            - {name: cryptsetup, mountPath: /run/cryptsetup}
            {{- end }}
      volumes:
        {{- if $moves.enabled }}
        # For rsync's configuration, and the lists of a directory's files.
        - name: tmp
          emptyDir: {}
        {{- end }}
        {{- if $csi.enabled }}
        # cryptsetup must see the devices that appear after the container has started.
        - name: dev
          hostPath: {path: /dev}
        # For its locks, and for a header while that is being made.
        - name: cryptsetup
          emptyDir: {medium: Memory}
        {{- end }}
      {{- end }}
