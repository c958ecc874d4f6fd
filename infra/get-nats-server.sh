#!/bin/sh
# Put a current nats-server in the folder given: the one named or installed, else Debian testing's, else the
# makers' release. Nothing is installed on the system.
set -eu
oldest_minor=14 # of version 2
release=v2.15.1
releases=${NATS_RELEASES:-https://github.com/nats-io/nats-server/releases/download}

folder=${1:?usage: get-nats-server.sh FOLDER}
mkdir -p "$folder"
target=$(cd "$folder" && pwd)/nats-server

current() {
    "$1" -v 2>/dev/null | awk -F '[ v.]+' -v minor=$oldest_minor \
        '{ ok = $(NF-2) > 2 || ($(NF-2) == 2 && $(NF-1) >= minor) } END { exit !ok }'
}

link() {
    case $1 in /*) source=$1 ;; *) source=$PWD/$1 ;; esac
    [ "$source" -ef "$target" ] || ln -sf "$source" "$target"
    exit 0
}

from_debian() { # apt checks the archive's signature. Lists of our own need no root.
    keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    [ -f $keyring ] || return 1
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/$') || return 1
    mkdir -p lists/partial cache sources
    echo "deb [signed-by=$keyring] $mirror testing main" >sources/testing.list
    apt="apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=$work/sources
        -o Dir::State::Lists=$work/lists -o Dir::Cache=$work/cache -o Acquire::Languages=none
        -o APT::Sandbox::User=$(id -un)"
    $apt update && $apt download nats-server && dpkg -x nats-server*.deb unpacked && cp unpacked/usr/*bin/nats-server .
}

from_makers() {
    name=nats-server-$release-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    curl -fsSL -O "$releases/$release/$name.tar.gz" -O "$releases/$release/SHA256SUMS" || return 1
    sum=$(command -v sha256sum || echo 'shasum -a 256')
    grep " $name.tar.gz\$" SHA256SUMS >expected && $sum -c expected >&2 &&
        tar -xzf "$name.tar.gz" && cp "$name/nats-server" .
}

if [ -n "${NATS_SERVER_BIN:-}" ]; then
    found=$(command -v "$NATS_SERVER_BIN") || { echo "NATS_SERVER_BIN is not a program: $NATS_SERVER_BIN" >&2; exit 1; }
    current "$found" || { echo "NATS_SERVER_BIN is older than nats-server 2.$oldest_minor: $found" >&2; exit 1; }
    link "$found"
fi
current "$target" && exit 0
found=$(PATH=$PATH:/usr/sbin command -v nats-server) && current "$found" && link "$found"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
echo "Fetching nats-server" >&2
for source in from_debian from_makers; do
    if $source && current ./nats-server; then
        rm -f "$target"
        mv nats-server "$target"
        exit 0
    fi
done

echo "Could not get nats-server. Install 2.$oldest_minor or newer (https://nats.io/download/)," >&2
echo "then put it on PATH or set NATS_SERVER_BIN." >&2
exit 1
