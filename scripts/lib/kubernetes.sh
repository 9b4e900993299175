# shellcheck shell=bash disable=SC2034
# The versions of Kubernetes that a control plane can be started with, from the oldest that keywake supports.
KUBERNETES_RELEASES='1.29.4 1.30.3 1.31.4 1.32.3 1.33.4 1.34.3'
OLDEST_KUBERNETES=${KUBERNETES_RELEASES%% *}

# Sets APISERVER and CONTROLLER_MANAGER to the tools of scripts/setup for TEST_KUBERNETES: 1.29, v1.29 or 1.29.4.
choose_kubernetes() {
  local release wanted=${TEST_KUBERNETES-}
  APISERVER=kube-apiserver CONTROLLER_MANAGER=kube-controller-manager
  [[ -n $wanted ]] || return 0
  for release in $KUBERNETES_RELEASES; do
    [[ ${wanted#[vV]} == "$release" || ${wanted#[vV]} == "${release%.*}" ]] || continue
    APISERVER+=-${release%.*} CONTROLLER_MANAGER+=-${release%.*}
    return
  done
  die "TEST_KUBERNETES is \"$wanted\"; choose from $KUBERNETES_RELEASES, or leave it out for the last"
}
