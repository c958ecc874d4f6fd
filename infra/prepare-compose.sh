#!/bin/sh
# Makes deploy/, which docker-compose.yml mounts. What is there is kept.
# Usage: infra/prepare-compose.sh [OPTIONS OF routebus nats-config]
set -eu
cd "$(dirname "$0")/.."
umask 077

routebus nats-config deploy/access "$@" >/dev/null
[ -d deploy/config ] || cp -R infra/config deploy/config
if [ ! -s deploy/gateway.env ]; then
    echo "OPERATOR_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')" >deploy/gateway.env
fi

# The files are private, so the containers run as their owner, who must not be root.
owner=$(id -u):$(id -g)
if [ "$(id -u)" = 0 ]; then
    owner=10001:10001
    chown -R "$owner" deploy
fi
grep -qs '^RUN_AS=' .env || printf '\nRUN_AS=%s\n' "$owner" >>.env

echo "Declare your tools in deploy/config/routebus.toml, then run: docker compose up --build --wait"
echo "Users' files are in deploy/access/users, and the console's token is in deploy/gateway.env."
