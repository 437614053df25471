# shellcheck shell=bash
# Installs the real hosts and servers, once: from conda-forge into a cache, from Debian, or from Go modules.
# Sourced by the other scripts. Needs micromamba.

tools_cache=${XDG_CACHE_HOME:-$HOME/.cache}/stskit-tools
repository=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")

# conda_bin PACKAGE...: prints the folder of the packages' programs.
conda_bin() {
  local prefix
  prefix=$tools_cache/$(cksum <<<"$*" | cut -d' ' -f1)
  if [[ ! -e $prefix/complete ]]; then
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" >&2 || return
    touch "$prefix/complete"
  fi
  echo "$prefix/bin"
}

# server_bin VERSION: prints the folder of that release's kube-apiserver.
server_bin() {
  conda_bin "kubernetes-server=$1"
}

# Puts Go on PATH, unless it is there. Its builds are not optimised, which halves their time.
use_go() {
  if ! command -v go >/dev/null; then
    PATH=$(conda_bin go-nocgo=1.26):$PATH || return
  fi
  export PATH CGO_ENABLED=0 GOGC=400 GOFLAGS="-buildvcs=false '-gcflags=all=-N -l -dwarf=false'"
}

# Puts the hosts and the newest server, or the release that SERVER names, on PATH,
# with no cluster in reach.
use_tools() {
  local bin
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install kustomize, Helm and the API server" >&2
    return 1
  fi
  bin=$(conda_bin kustomize=5.8.1 kubernetes-client=1.34.3 kubernetes-server=1.34.3 etcd=3.4.16 \
    kubernetes-helm=4.2.0 go-yq=4.53.2 flux=2.8.8 pre-commit actionlint zizmor=1.23.1 maturin=1.12.6 pip openssl time jq curl) || return
  if [[ -n ${SERVER:-} ]]; then
    bin=$(server_bin "$SERVER"):$bin || return
  fi
  export PATH=$bin:$PATH KUBECONFIG=/dev/null
}

# Sets POSTGRES_BIN and REDIS_BIN, from which the node's images are made.
use_databases() {
  POSTGRES_BIN=$(conda_bin postgresql=17) && REDIS_BIN=$(conda_bin redis-server) && export POSTGRES_BIN REDIS_BIN
}

# apt_install PACKAGE...: installs Debian's packages, unless all of them are there. Needs root.
apt_install() {
  if ! dpkg --status "$@" &>/dev/null; then
    apt-get update -qq &&
      DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
  fi
}

# promtool_bin: prints the folder of promtool. Its package is only unpacked, as installing it would start a server.
promtool_bin() {
  local prefix=$tools_cache/promtool
  if [[ ! -x $prefix/usr/bin/promtool ]]; then
    mkdir -p "$prefix" && apt-get update -qq >&2 || return
    (cd "$prefix" && apt-get download -qq prometheus && dpkg --extract prometheus_*.deb . && rm prometheus_*.deb) >&2 || return
  fi
  echo "$prefix/usr/bin"
}

# operator_crds: prints a folder with the CRDs of the operators that are published as Go modules.
operator_crds() {
  local folder=$tools_cache/crds module file source
  use_go && mkdir -p "$folder" || return
  while read -r module file; do
    source=$(cd / && go mod download -json "github.com/$module" | jq -er .Dir) || return
    install --compare --mode 644 "$source/$file" "$folder" || return
  done <<END
cloudnative-pg/cloudnative-pg@v1.30.0 config/crd/bases/postgresql.cnpg.io_clusters.yaml
elastic/cloud-on-k8s/v3@v3.5.0 config/crds/v1/resources/elasticsearch.k8s.elastic.co_elasticsearches.yaml
openkruise/kruise@v1.9.0 config/crd/bases/apps.kruise.io_statefulsets.yaml
prometheus-operator/prometheus-operator@v0.93.0 example/prometheus-operator-crd/monitoring.coreos.com_alertmanagers.yaml
prometheus-operator/prometheus-operator@v0.93.0 example/prometheus-operator-crd/monitoring.coreos.com_prometheuses.yaml
prometheus-operator/prometheus-operator@v0.93.0 example/prometheus-operator-crd/monitoring.coreos.com_thanosrulers.yaml
zalando/postgres-operator@v1.15.1 manifests/postgresql.crd.yaml
END
  echo "$folder"
}

# go_build MODULE OUTPUT [PACKAGE...]: builds tests/MODULE into target/tools/OUTPUT. Go does nothing
# for a program whose sources are as they were.
go_build() {
  use_go && go -C "$repository/tests/$1" build -ldflags='-s -w' -o "$repository/target/tools/$2" "${@:3}"
}
