#!/bin/sh
# Writes the secrets that docker-compose.yml needs to .env, in the current folder. It never replaces that file.
set -euC
umask 077

if [ -e .env ]; then
  echo "make-env.sh: .env exists. Its root key may be the only one that opens a vault, so it stays." >&2
  exit 1
fi
hex() { od -An -v -N "$1" -tx1 /dev/urandom | tr -d ' \n'; }

cat >.env <<EOF
STRONGROOM_ROOT_KEY=$(head -c 32 /dev/urandom | base64)
STRONGROOM_OPERATOR_KEY=$(hex 32)
POSTGRES_PASSWORD=$(hex 24)
GARAGE_RPC_SECRET=$(hex 32)
S3_ACCESS_KEY=GK$(hex 12)
S3_SECRET_KEY=$(hex 32)
EOF
echo "Wrote .env. Keep a copy of STRONGROOM_ROOT_KEY elsewhere: nothing opens without it."
