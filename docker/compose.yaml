# The HTTP service beside Neo4j. Set GRAPHMATCH_TOKEN and NEO4J_PASSWORD, then:
#   docker compose -f docker/compose.yaml up --build
name: graphmatch

services:
  graphmatch:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    init: true
    restart: unless-stopped
    stop_grace_period: 70s # accepted calls get a minute to finish
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:8474:8474"]
    volumes: ["graphmatch-data:/data"] # the named tokens
    environment:
      GRAPHMATCH_TOKEN: ${GRAPHMATCH_TOKEN:?choose a token for the service}
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: ${NEO4J_PASSWORD:?choose a password of 8 or more characters}
    depends_on:
      neo4j:
        condition: service_healthy

  neo4j:
    image: neo4j:2026.08.1
    restart: unless-stopped
    stop_grace_period: 1m
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    volumes: ["neo4j-data:/data"]
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?choose a password of 8 or more characters}
      # Nothing is announced on the network or reported to anyone.
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      # LOAD CSV would let a read-only query reach files and other hosts.
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_internal_dbms_cypher__ip__blocklist: "0.0.0.0/0,::/0"
      # The embedded server's defaults, explained in docs/server.md.
      NEO4J_server_memory_heap_max__size: 1536m
      NEO4J_server_memory_pagecache_size: 768m
      NEO4J_db_memory_transaction_max: 1g
      NEO4J_db_transaction_monitor_check_interval: 200ms
      NEO4J_db_checkpoint_interval_time: 5s
      NEO4J_db_checkpoint_iops_limit: "-1"
      NEO4J_db_tx__log_rotation_size: 16m
      NEO4J_db_tx__log_rotation_retention__policy: keep_none
      NEO4J_db_tx__log_preallocate: "true"
    healthcheck:
      test:
        - CMD-SHELL
        - NEO4J_USERNAME=neo4j NEO4J_PASSWORD="$${NEO4J_AUTH#*/}" cypher-shell "RETURN 1"
      interval: 10s
      timeout: 20s
      start_period: 2m

volumes:
  graphmatch-data:
  neo4j-data:
