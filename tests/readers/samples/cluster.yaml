schema:
  arch: {type: string, required: true}
resources:
  - type: rack
    contains:
      - type: node
        names: n[1-2]
        properties: {arch: arm}
        contains:
          - {type: core, count: 2}
          - {type: memory, size: 1.5, unit: GB, status: drained}
  - {type: switch}
links:
  - (switch0)-[has-a]->(n[1-2])
