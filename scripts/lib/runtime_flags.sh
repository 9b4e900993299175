# shellcheck shell=bash disable=SC2034
# How keywake runs, both from scripts/keywake and as the compiled executable. It never writes a file or loads native code.
RUNTIME_FLAGS=(
  --no-prompt
  --allow-net          # the API server, its proxy and --listen, which are known only at run time
  --allow-read         # the kubeconfig and the files that it and the flags name
  --allow-env          # KEYWAKE_*, KUBECONFIG and the pod's variables
  --allow-run          # the kubeconfig's login plugin
  --allow-sys          # the host's name, for the Lease, and its CAs, which Deno cannot grant by name
  # Left alone, V8 lets garbage grow to several times the live heap before it collects. Collections of the young
  # generation are so short that waking helper threads costs more than it saves. An audit calls gc() as it goes.
  "--v8-flags=--max-semi-space-size=4,--heap-growing-percent=60,--no-parallel-scavenge,--expose-gc"
)
