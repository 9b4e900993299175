# shellcheck shell=bash disable=SC2034
# How keywake runs, both from scripts/keywake and as the compiled executable. It never writes a file or loads native code.
RUNTIME_FLAGS=(
  --no-prompt
  --allow-net          # the API server, its proxy and --listen, which are known only at run time
  --allow-read         # the kubeconfig and the files that it and the flags name
  --allow-env          # KEYWAKE_*, KUBECONFIG and the pod's variables
  --allow-run          # the kubeconfig's login plugin
  --allow-sys          # the host's name, for the Lease, and its CAs, which Deno cannot grant by name
)
V8_FLAGS=(
  # Left alone, V8 lets garbage grow to several times the live heap before it collects, and lets it grow on while it
  # marks. One pause is cheaper: about a millisecond for each MiB.
  --heap-growing-percent=15 --no-incremental-marking
  # Compacts the heap sooner, since the caches leave holes in it as objects change.
  --memory-saver-mode
  # Collections of the young generation are so short that waking helper threads costs more than it saves.
  --max-semi-space-size=4 --no-parallel-scavenge
  # The last tier of compilers takes more memory than its code saves time.
  --no-turbofan
  # keywake calls gc() once it has loaded, and an audit as it goes.
  --expose-gc
)
RUNTIME_FLAGS+=("--v8-flags=$(IFS=,; echo "${V8_FLAGS[*]}")")
