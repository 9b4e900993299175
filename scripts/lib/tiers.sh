# shellcheck shell=bash disable=SC2034
# The tiers of tests, each a folder in tests/, and what each needs. A new tier is a folder and its lines here.

# What `scripts/test` runs without --all. These need no root.
DEFAULT_TIERS='unit integration'

# What --all also runs on the oldest Kubernetes: the manifest, every CRD and example, and the core of the product.
SHORT_SET=(tests/packaging/install_test.ts tests/integration/{examples,mirror_push,restart_once,rotating}_test.ts)

# FROM is `setup` for a tool in the table of scripts/setup, or the Debian package that holds the program.
# `node` is no tier: it is what e2e needs besides, unless E2E_KUBECONFIG gives it a cluster. The servers that tests
# start beside the node belong there too, since no other cluster can reach them. So does the browser, which a release's
# tests on kind do without.
# TIER       PROGRAM                  FROM
NEEDS='
unit         deno                     setup
integration  etcd                     setup
integration  etcdctl                  setup
integration  kube-apiserver           setup
integration  kube-controller-manager  setup
integration  kubectl                  setup
integration  helm                     setup
faults       etcd                     setup
faults       etcdctl                  setup
faults       kube-apiserver           setup
faults       kube-controller-manager  setup
packaging    etcd                     setup
packaging    kube-apiserver           setup
packaging    kubectl                  setup
packaging    helm                     setup
packaging    actionlint               setup
packaging    shellcheck               debian:shellcheck
packaging    promtool                 debian:prometheus
packaging    git                      debian:git
packaging    zsh                      debian:zsh
packaging    fish                     debian:fish
packaging    script                   debian:bsdutils
packaging    /usr/share/bash-completion/bash_completion  debian:bash-completion
gateway      etcd                     setup
gateway      kube-apiserver           setup
gateway      kubectl                  setup
gateway      radosgw                  debian:radosgw
gateway      ceph-mon                 debian:ceph-mon
gateway      ceph-osd                 debian:ceph-osd
gateway      /usr/lib/rabbitmq/bin/rabbitmq-server  debian:rabbitmq-server
browser      etcd                     setup
browser      kube-apiserver           setup
browser      kube-controller-manager  setup
browser      chromium                 debian:chromium
argocd       etcd                     setup
argocd       kube-apiserver           setup
argocd       kube-controller-manager  setup
argocd       kubectl                  setup
argocd       argocd                   setup
argocd       redis-server             setup
argocd       git                      debian:git
argocd       ip                       debian:iproute2
argocd       unshare                  debian:util-linux
restic       restic                   setup
restic       busybox                  debian:busybox-static
e2e          kubectl                  setup
e2e          helm                     setup
e2e          buildah                  debian:buildah
e2e          busybox                  debian:busybox-static
e2e          curl                     debian:curl
node         etcd                     setup
node         kube-apiserver           setup
node         kube-controller-manager  setup
node         kube-scheduler           setup
node         kube-proxy               setup
node         kubelet                  setup
node         kubectl                  setup
node         deno-offline-base        setup
node         busybox                  debian:busybox-static
node         containerd               debian:containerd
node         runc                     debian:runc
node         /usr/lib/cni/bridge      debian:containernetworking-plugins
node         ip                       debian:iproute2
node         iptables                 debian:iptables
node         nsenter                  debian:util-linux
node         openssl                  debian:openssl
node         pgrep                    debian:procps
node         htpasswd                 debian:apache2-utils
node         docker-registry          debian:docker-registry
node         setpriv                  debian:util-linux
node         /usr/lib/postgresql/15/bin/postgres  debian:postgresql-15
node         chromium                 debian:chromium
node         setfattr                 debian:attr
node         minio                    setup
node         restic                   setup
'

# From the folders, so that no test is left out for want of a line above.
all_tiers() { (cd "$ROOT/tests" && find -- * -name '*_test.ts' | sed -n 's|/.*||p' | sort -u); }

is_among() { [[ " ${*:2} " == *" $1 "* ]]; }

# provide TIER...: installs what is missing, or fails.
provide() {
  local tier program from tools=() packages=()
  while read -r tier program from; do
    [[ -n $tier ]] && is_among "$tier" "$@" || continue
    if [[ $from == setup ]]; then tools+=("$program")
    elif [[ $program == /* && -e $program ]]; then continue
    elif ! PATH=$PATH:/usr/sbin:/sbin have "$program"; then packages+=("${from#debian:}")
    fi
  done <<<"$NEEDS"
  ((${#packages[@]} == 0)) || install_debian "${packages[@]}"
  ((${#tools[@]} == 0)) || "$ROOT/scripts/setup" "${tools[@]}"
}

provide_kubernetes() {
  choose_kubernetes
  "$ROOT/scripts/setup" "$APISERVER" "$CONTROLLER_MANAGER"
}

install_debian() {
  if ((EUID != 0)) || ! have apt-get; then die "these tests need the Debian packages $*; install them, or run as root"; fi
  say "installing Debian packages: $*"
  local output apt=(apt-get --quiet --yes -o DPkg::Lock::Timeout=600)
  # The policy and the variables keep the packages from starting their services. A machine's own policy is left alone.
  output=$(
    exec 2>&1 </dev/null
    if [[ ! -e /usr/sbin/policy-rc.d ]]; then
      trap 'rm -f /usr/sbin/policy-rc.d' EXIT
      printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d && chmod 755 /usr/sbin/policy-rc.d
    fi
    # Lists that are merely old may still do.
    "${apt[@]}" update || true
    DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 RUNLEVEL=1 "${apt[@]}" install --no-install-recommends "$@"
  ) || die "cannot install $*:"$'\n'"$(tail -n 15 <<<"$output")"
}
