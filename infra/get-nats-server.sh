#!/bin/sh
# Put a nats-server in the folder given: the one named or installed, else Debian's, else Homebrew's.
set -eu
folder=${1:?usage: get-nats-server.sh FOLDER}
mkdir -p "$folder"
target=$(cd "$folder" && pwd)/nats-server

link() {
    case $1 in /*) source=$1 ;; *) source=$PWD/$1 ;; esac
    [ "$source" -ef "$target" ] || ln -sf "$source" "$target"
    exit 0
}

if [ -n "${NATS_SERVER_BIN:-}" ]; then
    found=$(command -v "$NATS_SERVER_BIN") || { echo "NATS_SERVER_BIN is not a program: $NATS_SERVER_BIN" >&2; exit 1; }
    link "$found"
fi
[ -x "$target" ] && exit 0
found=$(PATH=$PATH:/usr/sbin command -v nats-server) && link "$found"

if command -v apt-get >/dev/null; then
    # Package lists of our own, and unpacking rather than installing, need no root.
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    mkdir -p "$work/lists/partial" "$work/cache"
    apt="apt-get -qq -o Dir::State::Lists=$work/lists -o Dir::Cache=$work/cache -o APT::Sandbox::User=$(id -un)"
    echo "Fetching the nats-server package" >&2
    $apt update >/dev/null 2>&1 || true
    if (cd "$work" && $apt download nats-server && dpkg -x nats-server*.deb unpacked); then
        rm -f "$target"
        cp "$work"/unpacked/usr/*bin/nats-server "$target"
        exit 0
    fi
elif command -v brew >/dev/null && brew install nats-server; then
    link "$(brew --prefix)/bin/nats-server"
fi

echo "Could not get nats-server. Install 2.9.10 or newer (https://nats.io/download/)," >&2
echo "then put it on PATH or set NATS_SERVER_BIN." >&2
exit 1
