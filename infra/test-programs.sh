#!/usr/bin/env bash
# Installs the programs that the tests run against, mostly from conda-forge, under .tools/. What is there is kept.
# Usage: infra/test-programs.sh [ollama] [gitea] [schemathesis] [compose] [old_mcp] [oidc]      (default: these six)
#        infra/test-programs.sh [airflow] [alertmanager] [kinto] [prefect]      (the servers of `make tasks`)
# Needs micromamba, npm, and the project's environment with its test dependencies (PYTHON; default .venv).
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

install_python_program() { # NAME, then its PyPI packages
    local name=$1
    shift
    [ -x ".tools/$name/bin/$name" ] && return
    "$python" -m uv venv --quiet --clear --python "$python" ".tools/$name"
    "$python" -m uv pip install --quiet --python ".tools/$name" "$@"
}

install_ollama() {
    install_program ollama 'ollama=*=cpu*'
    "$python" -m tests.support.ollama # downloads and converts the test model, once
}

install_gitea() {
    install_program gitea gitea
}

install_schemathesis() { # apart, since it fails on the jsonschema-rs that Routebus needs
    install_python_program schemathesis 'schemathesis==4.24.*' 'jsonschema-rs==0.49.*'
}

install_old_mcp() { # releases of the MCP SDK that end on a request which they do not know
    for release in 1.6.0 1.9.3; do
        [ -x ".tools/mcp-$release/bin/mcp" ] && continue
        "$python" -m uv venv --quiet --clear --python "$python" ".tools/mcp-$release"
        "$python" -m uv pip install --quiet --python ".tools/mcp-$release" "mcp==$release" 'pydantic<2.12'
    done
}

install_oidc() { # the packages of tests/teams/provider, a real identity provider
    local home=.tools/oidc source=tests/teams/provider
    cmp -s $source/package-lock.json $home/installed && return
    mkdir -p $home
    cp $source/package.json $source/package-lock.json $home
    (cd $home && npm ci --silent --ignore-scripts --no-audit --no-fund && cp package-lock.json installed)
}

install_airflow() {
    install_python_program airflow 'apache-airflow-core==3.3.*'
}

install_kinto() {
    install_python_program kinto 'kinto==26.5.*'
}

install_prefect() {
    install_python_program prefect 'prefect==3.*'
}

install_alertmanager() { # Debian's package, unpacked: installing it would start a service
    local home=.tools/alertmanager templates=usr/share/prometheus/alertmanager sudo=()
    if [ ! -x $home/usr/bin/prometheus-alertmanager ]; then
        mkdir -p $home
        (cd $home && apt-get download -qq prometheus-alertmanager && dpkg-deb -x ./*.deb . && rm ./*.deb)
    fi
    [ -f /$templates/default.tmpl ] && return
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    "${sudo[@]}" install -D -m 644 -t /$templates $home/$templates/*.tmpl # the only place where it looks for them
}

install_compose() { # it reads a file without a Docker engine
    install_program docker-compose docker-compose
}

[ $# -gt 0 ] || set -- ollama gitea schemathesis compose old_mcp oidc
for name in "$@"; do
    "install_$name"
done
