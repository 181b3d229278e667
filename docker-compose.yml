# docker compose up -d                                       start the service on 127.0.0.1:8000
# docker compose --profile replicas up -d                    also start replicas on 8001 and 8002
# docker compose exec wordgraft cat /secrets/admin-key       print the generated admin key

x-node: &node
  build: .
  restart: unless-stopped
  entrypoint:
    - sh
    - -ec
    - |
      PGPASSWORD="$$(cat /secrets/database-password)"
      WORDGRAFT_ADMIN_KEY="$${WORDGRAFT_ADMIN_KEY:-$$(cat /secrets/admin-key)}"
      export PGPASSWORD WORDGRAFT_ADMIN_KEY
      exec wordgraft "$$@"
    - wordgraft
  environment:
    WORDGRAFT_DATABASE_URL: postgresql://wordgraft@postgres/wordgraft
    WORDGRAFT_WEIGHTS_URL: /weights
    WORDGRAFT_ADMIN_KEY: ${WORDGRAFT_ADMIN_KEY:-}
    WORDGRAFT_READ_KEY: ${WORDGRAFT_READ_KEY:-}
  networks: [default, database]
  depends_on:
    postgres:
      condition: service_healthy

x-replica: &replica
  <<: *node
  profiles: [replicas]
  command: [serve, --replica]
  volumes:
    - weights:/weights
    - secrets:/secrets:ro

services:
  wordgraft:
    <<: *node
    command: [serve]
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - data:/data
      - weights:/weights
      - secrets:/secrets:ro

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: wordgraft
      POSTGRES_PASSWORD_FILE: /secrets/database-password
    volumes:
      - postgres:/var/lib/postgresql
      - secrets:/secrets:ro
    networks: [database]
    healthcheck:
      # Probe over TCP, because PostgreSQL listens only on its Unix socket during initialization.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wordgraft]
      interval: 2s
      retries: 30
    depends_on:
      secrets:
        condition: service_completed_successfully

  # Generates the database password and the admin key if they do not exist.
  secrets:
    image: postgres:18
    network_mode: none
    entrypoint:
      - sh
      - -ec
      - |
        for file in /secrets/database-password /secrets/admin-key; do
          test -s "$$file" || od -An -N24 -tx1 -w24 /dev/urandom | tr -d ' ' > "$$file"
        done
    volumes:
      - secrets:/secrets

networks:
  database:
    internal: true

volumes:
  data:
  weights:
  postgres:
  secrets:
