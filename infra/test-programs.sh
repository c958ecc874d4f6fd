#!/usr/bin/env bash
# Installs the programs that the tests run against, mostly from conda-forge, under .tools/. What is there is kept.
# Usage: infra/test-programs.sh [ollama] [gitea] [schemathesis] [compose]      (default: all)
# Needs micromamba, and the project's environment with its test dependencies (PYTHON; default .venv).
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-.venv/bin/python}

install_program() { # NAME, then its conda-forge packages
    local name=$1
    shift
    [ -x ".tools/bin/$name" ] && return
    command -v micromamba >/dev/null || { echo "micromamba is needed to install $name" >&2; exit 1; }
    rm -rf ".tools/$name" # what an interrupted run left
    micromamba create --yes --quiet --prefix "$PWD/.tools/$name" --override-channels -c conda-forge "$@"
    mkdir -p .tools/bin
    ln -sfn "../$name/bin/$name" ".tools/bin/$name"
}

install_ollama() {
    install_program ollama 'ollama=*=cpu*'
    "$python" -m tests.support.ollama # downloads and converts the test model, once
}

install_gitea() {
    install_program gitea gitea
}

install_schemathesis() { # apart, since it fails on the jsonschema-rs that Routebus needs
    [ -x .tools/schemathesis/bin/schemathesis ] && return
    "$python" -m uv venv --quiet --clear --python "$python" .tools/schemathesis
    "$python" -m uv pip install --quiet --python .tools/schemathesis 'schemathesis==4.24.*' 'jsonschema-rs==0.49.*'
}

install_compose() { # it reads a file without a Docker engine
    install_program docker-compose docker-compose
}

[ $# -gt 0 ] || set -- ollama gitea schemathesis compose
for name in "$@"; do
    "install_$name"
done
