apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: installations.rungs.dev
spec:
  group: rungs.dev
  scope: Namespaced
  names:
    kind: Installation
    listKind: InstallationList
    plural: installations
    singular: installation
  versions:
    - name: v1
      served: true
      storage: true
      # No status subresource: one write records a step and shows it.
      schema:
        openAPIV3Schema:
          description: What Rungs has installed for one app. Rungs writes it; people read it.
          type: object
          properties:
            spec:
              description: The app's source, installed version, attempt and inventory. Backups must keep this.
              type: object
              x-kubernetes-preserve-unknown-fields: true
            status:
              description: The app's phase and why. Rungs works it out again when it is lost.
              type: object
              x-kubernetes-preserve-unknown-fields: true
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Installed, type: string, jsonPath: .status.installed}
        - {name: Attempted, type: string, jsonPath: .status.attempted}
        - {name: Target, type: string, jsonPath: .status.target}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
