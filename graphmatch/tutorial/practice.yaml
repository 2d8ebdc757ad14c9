# The tutorial's cluster. Its switches cross the racks, and its best GPUs come last, so that no
# answer is right by luck.
resources:
  - type: cluster
    name: practice
    contains:
      - type: rack
        contains:
          - type: node
            count: 4
            contains:
              - type: socket
                count: 2
                contains:
                  - &cores {type: core, count: 4}
                  - &memory {type: memory, size: 16, unit: GB}
      - type: rack
        contains:
          - type: node
            count: 2
            contains:
              - type: socket
                count: 2
                contains:
                  - *cores
                  - *memory
                  - {type: gpu, properties: {model: a100, memory_gb: 40}}
          - type: node
            count: 2
            contains:
              - type: socket
                count: 2
                contains:
                  - *cores
                  - *memory
                  - {type: gpu, properties: {model: h100, memory_gb: 80}}
  - {type: switch, count: 2}
  - {type: license, name: matlab, size: 10}
  - {type: license, name: ansys, size: 4}
  - {type: power, name: pdu0, size: 2000, unit: W}
  - {type: power, name: pdu1, size: 4000, unit: W}
  - {type: power, name: feed, size: 5000, unit: W}
  - {type: instrument, name: camera}
  - {type: server, name: archive}

links:
  - (switch0)-[has-a]->(node[0-1,4-5])
  - (switch1)-[has-a]->(node[2-3,6-7])
  - (rack0)-[uses]->(pdu0)
  - (rack1)-[uses]->(pdu1)
  - (pdu[0-1])-[uses]->(feed)

network:
  - {between: [camera, rack0], bandwidth: 10 Gbit/s, latency: 1ms}
  - {between: [rack0, rack1], bandwidth: 10 Gbit/s, latency: 2ms}
  - {between: [rack0, archive], bandwidth: 10 Gbit/s, latency: 2ms}
  - {between: [rack1, archive], bandwidth: 10 Gbit/s, latency: 5ms}
