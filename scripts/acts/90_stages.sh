# shellcheck shell=bash

# This control plane has no node, so nothing else would ever say how a Deployment's rollout went.
# report_rollout NAMESPACE/NAME AVAILABLE
report_rollout() {
  local counts="\"replicas\":1,\"updatedReplicas\":1,\"readyReplicas\":$2,\"availableReplicas\":$2" generation
  generation=$(deployment_field "$1" .metadata.generation)
  kubectl -n "${1%/*}" patch deployment "${1#*/}" --subresource status --type merge \
    -p "{\"status\":{\"observedGeneration\":$generation,$counts}}" >/dev/null
}

report_healthy() {
  local consumer
  for consumer in shop-web/storefront shop-api/checkout; do report_rollout "$consumer" 1; done
}

# The canary's new pod, as its ReplicaSet would create it and a kubelet would report its crash.
report_crash() {
  local owner='{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"storefront-1","uid":"1","controller":true}'
  local container='{"name":"app","image":"storefront","imageID":"","ready":false,"restartCount":1,
    "state":{"waiting":{"reason":"CrashLoopBackOff"}},"lastState":{"terminated":{"exitCode":1}}}'
  kubectl -n shop-web create serviceaccount default >/dev/null
  kubectl -n shop-web run storefront-1-a --image storefront --labels app=storefront,pod-template-hash=1 --overrides \
    "{\"metadata\":{\"ownerReferences\":[$owner]},\"spec\":$(deployment_field shop-web/storefront .spec.template.spec)}" >/dev/null
  kubectl -n shop-web patch pod storefront-1-a --subresource status --type merge \
    -p "{\"status\":{\"phase\":\"Running\",\"containerStatuses\":[$container]}}" >/dev/null
  report_rollout shop-web/storefront 0
}

has_new_stamp() { [[ $(stamp_of "$1") != "$2" ]]; }
has_landed() {
  report_healthy
  [[ $(curl -sS --noproxy 127.0.0.1 -H "Authorization: Bearer $TOKEN" "$URL/v1/rollout/secret/platform/database") == \
    *'"outcome":"Landed"'* ]]
}
has_last_good() { kubectl -n platform get secret keywake-last-good-database >/dev/null 2>&1; }
rollback_warning() {
  report_healthy
  kubectl -n platform get events --field-selector reason=RolledBack -o 'jsonpath={.items[*].message}' | grep .
}

heading "Stage the copies, and a wrong value reaches one namespace"
echo "  (No pod runs here, so the demo itself reports how each rollout went.)"
wait_until 20 has_landed || die "the rotation before this one did not land within 20 seconds"
canary_stamp=$(stamp_of shop-web/storefront) other_stamp=$(stamp_of shop-api/checkout)
show kubectl -n platform annotate secret database keywake.dev/rollout-copies=staged keywake.dev/on-failure=rollback \
  keywake.dev/rollout-soak=0s
wait_until 20 has_last_good || die "the last good value was not kept within 20 seconds"
good_password=$(kubectl -n platform get secret database -o 'go-template={{.data.password | base64decode}}')
show kubectl -n platform patch secret database -p '{"stringData":{"password":"a-typo"}}'
wait_until 20 has_new_stamp shop-web/storefront "$canary_stamp" || die "the canary was not restarted within 20 seconds"
expect_value secret shop-web/database password a-typo
for copy in shop-api/database reports/warehouse-login; do expect_value secret $copy password "$good_password"; done

heading "The canary fails on it, and keywake rolls it back"
canary_stamp=$(stamp_of shop-web/storefront)
report_crash
wait_until 20 has_new_stamp shop-web/storefront "$canary_stamp" || die "the canary was not rolled back within 20 seconds"
kubectl -n shop-web delete pod storefront-1-a >/dev/null
wait_until 20 rollback_warning >/dev/null || die "the source got no Warning within 20 seconds"
expect_password "$good_password"
! has_new_stamp shop-api/checkout "$other_stamp" || die "the wrong value got past the canary"
printf '    %-10s  %-25s  %s\n' deployment shop-web/storefront "restarted, and restarted back" \
  deployment shop-api/checkout "never restarted"
echo "    Warning on the source: $(rollback_warning)"
