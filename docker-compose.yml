# Strongroom on PostgreSQL and Garage. Run deploy/make-env.sh once, then `docker compose up -d`.
name: strongroom

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  strongroom:
    <<: *confined
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["${STRONGROOM_PUBLISH:-127.0.0.1:8420}:8420"]
    networks: [default, storage]
    environment:
      STRONGROOM_ROOT_KEY: ${STRONGROOM_ROOT_KEY:?run deploy/make-env.sh}
      STRONGROOM_OPERATOR_KEY: ${STRONGROOM_OPERATOR_KEY:?run deploy/make-env.sh}
      STRONGROOM_PREVIOUS_ROOT_KEY: ${STRONGROOM_PREVIOUS_ROOT_KEY:-}
      STRONGROOM_PUBLIC_URL: ${STRONGROOM_PUBLIC_URL:-}
      STRONGROOM_TRUSTED_PROXIES: ${STRONGROOM_TRUSTED_PROXIES:-}
      STRONGROOM_METRICS_TOKEN: ${STRONGROOM_METRICS_TOKEN:-}
      STRONGROOM_DATABASE_URL: postgres://strongroom:${POSTGRES_PASSWORD:?run deploy/make-env.sh}@postgres/strongroom
      STRONGROOM_S3_URL: http://garage:3900/strongroom
      STRONGROOM_S3_ACCESS_KEY: ${S3_ACCESS_KEY:?run deploy/make-env.sh}
      STRONGROOM_S3_SECRET_KEY: ${S3_SECRET_KEY:?run deploy/make-env.sh}
    depends_on:
      postgres: { condition: service_healthy }
      garage-setup: { condition: service_completed_successfully }

  postgres:
    image: postgres:18
    restart: unless-stopped
    shm_size: 256m
    networks: [storage]
    volumes: ["postgres:/var/lib/postgresql"]
    environment:
      POSTGRES_USER: strongroom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-env.sh}
    healthcheck:
      # Over TCP, which the image's first, temporary server does not listen on.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, strongroom]
      interval: 5s
      start_period: 30s

  garage:
    <<: *confined
    build: &garage
      context: deploy
      dockerfile: garage.Dockerfile
    restart: unless-stopped
    networks: [storage]
    volumes: ["garage:/var/lib/garage"]
    tmpfs: [/tmp]
    environment:
      GARAGE_RPC_SECRET: ${GARAGE_RPC_SECRET:?run deploy/make-env.sh}
    healthcheck:
      test: [CMD, garage, status]
      interval: 5s
      start_period: 30s

  garage-setup:
    <<: *confined
    build: *garage
    command: [sh, /bin/garage-setup.sh]
    network_mode: service:garage
    volumes: ["garage:/var/lib/garage:ro"]
    environment:
      GARAGE_RPC_SECRET: ${GARAGE_RPC_SECRET:?run deploy/make-env.sh}
      S3_ACCESS_KEY: ${S3_ACCESS_KEY:?run deploy/make-env.sh}
      S3_SECRET_KEY: ${S3_SECRET_KEY:?run deploy/make-env.sh}
    depends_on:
      garage: { condition: service_healthy }

networks:
  storage: { internal: true }

volumes:
  postgres:
  garage:
