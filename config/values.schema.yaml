# The source of config/chart/values.schema.json. `make generate` adds the definitions poolSpec and classParameters, which
# it takes from the program. Durations and the other flags are checked in config/chart/templates/_flags.tpl.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
required: [nodeGrace, leakRetention, maxMissingNodes, topologyKey, scanInterval, logLevel, image, controller, agent]
properties:
  # Helm adds these two by itself.
  global: { type: object }
  pool-crd: { type: object }
  volumeGroup: { type: string, maxLength: 64, pattern: '^([A-Za-z0-9+_][A-Za-z0-9+_.-]*)?$' }
  deletionDelay: { type: string }
  moves:
    type: object
    additionalProperties: false
    properties:
      enabled: { type: boolean }
      port: { type: integer, minimum: 1, maximum: 65535 }
  backups:
    type: object
    additionalProperties: false
    properties:
      enabled: { type: boolean }
      perNode: { type: integer, minimum: 1 }
      patience: { type: string }
      resources: { type: object }
  csi:
    type: object
    additionalProperties: false
    properties:
      enabled: { type: boolean }
      kubeletRoot: { type: string, pattern: '^/' }
      snapshotClasses:
        type: array
        items:
          type: object
          additionalProperties: false
          required: [name]
          properties:
            name: { $ref: '#/definitions/name' }
            deletionPolicy: { enum: [Delete, Retain] }
            default: { type: boolean }
            labels: { $ref: '#/definitions/stringMap' }
            annotations: { $ref: '#/definitions/stringMap' }
  pools:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [name, spec]
      properties:
        name: { $ref: '#/definitions/name' }
        spec: { $ref: '#/definitions/poolSpec' }
  storageClasses:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: { $ref: '#/definitions/name' }
        parameters: { $ref: '#/definitions/classParameters' }
        default: { type: boolean }
        annotations: { $ref: '#/definitions/stringMap' }
        reclaimPolicy: { enum: [Delete, Retain] }
        volumeBindingMode: { enum: [WaitForFirstConsumer, Immediate] }
        allowVolumeExpansion: { type: boolean }
        mountOptions: { type: array, items: { type: string } }
        allowedTopologies: { type: array, items: { type: object } }
  nodeGrace: { type: string }
  leakRetention: { type: string }
  maxMissingNodes: { type: [string, integer] }
  topologyKey: { type: string }
  capacity: { type: boolean }
  protectNodes: { type: boolean }
  scanInterval: { type: string }
  logLevel: { enum: [error, warn, info, debug] }
  priorityQuota: { type: boolean }
  crds:
    type: object
    additionalProperties: false
    properties:
      install: { type: boolean }
  monitoring:
    type: object
    additionalProperties: false
    properties:
      podMonitors:
        type: object
        additionalProperties: false
        properties:
          enabled: { type: boolean }
          labels: { $ref: '#/definitions/stringMap' }
          interval: { type: string, pattern: '^([0-9]+(ms|s|m|h|d))*$' }
      rules:
        type: object
        additionalProperties: false
        properties:
          enabled: { type: boolean }
          labels: { $ref: '#/definitions/stringMap' }
          runbookPrefix: { type: string }
          alertLabels: { $ref: '#/definitions/stringMap' }
          disabled: { type: array, items: { type: string } }
      dashboard:
        type: object
        additionalProperties: false
        properties:
          enabled: { type: boolean }
          namespace: { type: string }
          labels: { $ref: '#/definitions/stringMap' }
          annotations: { $ref: '#/definitions/stringMap' }
  image:
    type: object
    additionalProperties: false
    properties:
      repository: { type: string, minLength: 1 }
      tag: { type: string }
      digest: { type: string, pattern: '^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})?$' }
      pullPolicy: { enum: [Always, IfNotPresent, Never] }
      pullSecrets: { type: array, items: { type: string } }
  controller:
    allOf:
      - $ref: '#/definitions/role'
      - required: [replicas]
        properties:
          updateStrategy: { properties: { type: { enum: [RollingUpdate, Recreate] } } }
  agent:
    allOf:
      - $ref: '#/definitions/role'
      - not: { required: [replicas] }
        properties:
          updateStrategy: { properties: { type: { enum: [RollingUpdate, OnDelete] } } }
definitions:
  name: { type: string, pattern: '^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$' }
  stringMap: { type: object, additionalProperties: { type: string } }
  role:
    type: object
    additionalProperties: false
    required: [port, probes]
    properties:
      replicas: { type: integer, minimum: 0 }
      port: { type: integer, minimum: 1, maximum: 65535 }
      hostNetwork: { type: boolean }
      priorityClassName: { type: string }
      nodeSelector: { $ref: '#/definitions/stringMap' }
      tolerations: { type: array, items: { type: object } }
      affinity:
        type: object
        additionalProperties: false
        properties:
          nodeAffinity: { type: object }
          podAffinity: { type: object }
          podAntiAffinity: { type: object }
      updateStrategy:
        type: object
        additionalProperties: false
        properties:
          type: { type: string }
          rollingUpdate:
            type: [object, 'null']
            additionalProperties: false
            properties:
              maxSurge: { type: [integer, string] }
              maxUnavailable: { type: [integer, string] }
      resources: { type: object }
      probes:
        type: object
        additionalProperties: false
        properties:
          timeoutSeconds: { type: integer, minimum: 1 }
          startupSeconds: { type: integer, minimum: 1 }
      podAnnotations: { $ref: '#/definitions/stringMap' }
      podLabels: { $ref: '#/definitions/stringMap' }
      env: { type: array, items: { type: object, required: [name] } }
      extraArgs: { type: array, items: { type: string } }
