# The same database as the local server, from the official image. See docs/database.md.
services:
  neo4j:
    image: neo4j:2026.10.2-community
    ports:
      - "127.0.0.1:7474:7474"
      - "127.0.0.1:7687:7687"
    environment:
      NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to 8 or more characters}"
      NEO4J_server_default__advertised__address: 127.0.0.1
      NEO4J_db_query_default__language: CYPHER_5
      NEO4J_server_http_x__forward_enabled: "false"
      NEO4J_server_fleet__discovery_enabled: "false"
      NEO4J_dbms_fleet__manager_enabled: "false"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
      NEO4J_dbms_security_http__static__content__security__policy__header: >-
        default-src 'self'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline';
        img-src 'self' data:; font-src 'self' data:; worker-src 'self' blob:;
        connect-src 'self' ws://127.0.0.1:* http://127.0.0.1:*; frame-ancestors 'none'
      NEO4J_server_memory_heap_max__size: 1g
      NEO4J_server_memory_pagecache_size: 512m
      NEO4J_db_tx__log_rotation_retention__policy: 2 files
    volumes:
      - data:/data

volumes:
  data:
