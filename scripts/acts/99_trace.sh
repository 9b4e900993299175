# shellcheck shell=bash

slots_are_free() { [[ $(baseline_of shop-web/storefront && baseline_of shop-api/checkout) != *'"holding"'* ]]; }

heading "A pipeline corrects the Secret, and waits until the new value has landed"
kubectl apply -f examples/tracing >/dev/null
show kubectl -n platform patch secret database -p '{"stringData":{"password":"last-password"}}'
show curl -sS --fail-with-body --noproxy 127.0.0.1 -X POST -H "Authorization: Bearer $TOKEN" \
  "$URL/v1/trigger/secret/platform/database?wait=2m" &
waiting=$!
while kill -0 "$waiting" 2>/dev/null; do
  report_healthy
  sleep 0.5
done
wait "$waiting" || die "the rotation did not land"
expect_password last-password
# Freeing a slot raises the Deployment's generation, which its controller would then observe.
wait_until 20 slots_are_free || die "the rotation's slots were not freed within 20 seconds"
report_healthy
# From here on nobody reports a rollout, so stages would never get past the first.
kubectl -n platform annotate secret database keywake.dev/rollout-copies- keywake.dev/on-failure- \
  keywake.dev/rollout-soak- >/dev/null

heading "What has happened to this Secret?"
show keywake history secret/database -n platform

heading "Who uses this Secret?"
show keywake trace secret/database -n platform

suggest "$ROOT/scripts/keywake trace secret/database -n platform"
suggest "$ROOT/scripts/keywake status"
suggest "# The status page is at $URL/ and takes the token $TOKEN"
