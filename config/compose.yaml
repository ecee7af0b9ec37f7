# Postgres, two nodes, a scheduler and two workers. Edit compose.toml, then:
#   POSTGRES_PASSWORD=... docker compose -f config/compose.yaml up --build
name: mammonode

x-common: &common
  image: mammonode
  pull_policy: never
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [inside]
  depends_on:
    setup: { condition: service_completed_successfully }

x-settings: &settings ./compose.toml:/etc/mammonode/mammonode.toml:ro

x-node: &node
  <<: *common
  command: [serve]
  environment:
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for the database}
  volumes: [*settings, "tls:/srv/tls:ro", "store:/srv/store"]
  networks: [inside, outside]
  depends_on:
    setup: { condition: service_completed_successfully }
    postgres: { condition: service_healthy }

services:
  # Runs once: builds the image, makes the cluster's certificate and gives the volumes to the node's user.
  setup:
    build: ..
    image: mammonode
    user: root
    network_mode: none
    entrypoint: [sh, -c, "sh /certificates.sh /srv/tls && chown -R 10001 /srv/tls && install -d -m 700 -o 10001 /srv/store"]
    healthcheck: { disable: true }
    volumes: ["./cluster-certificates.sh:/certificates.sh:ro", "tls:/srv/tls", "store:/srv/store"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mammonode
      POSTGRES_PASSWORD: *password
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mammonode]
      interval: 5s
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [inside]

  # Both nodes receive. One dispatches, and the other stands by.
  node:
    <<: *node
    ports: ["11112:11112", "127.0.0.1:8080:8080"]

  standby:
    <<: *node
    ports: ["11113:11112"]

  scheduler:
    <<: *common
    command: [scheduler]
    healthcheck: { disable: true }
    volumes: [*settings, "tls:/srv/tls:ro"]

  worker:
    <<: *common
    command: [worker]
    scale: 2
    healthcheck: { disable: true }
    volumes: [*settings, "tls:/srv/tls:ro", "store:/srv/store"]

networks:
  inside:
    internal: true
  outside:
    ipam:
      config: [{ subnet: 172.30.86.0/24, gateway: 172.30.86.1 }]

volumes:
  database:
  store:
  tls:
