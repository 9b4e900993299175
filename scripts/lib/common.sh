# shellcheck shell=bash
# Sourced by every script. Written for Bash 3.2, which is what macOS has.
set -euo pipefail

ROOT=$(CDPATH='' cd -- "${BASH_SOURCE[0]%/*}/../.." && pwd -P)
BIN=$ROOT/.tools/bin
export DENO_NO_UPDATE_CHECK=1

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }
sha256() { if have sha256sum; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }

# Prints the comment that opens the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }
misuse() { say "$@"; usage >&2; exit 2; }

require() {
  local program
  for program; do
    have "$program" || die "cannot find \"$program\" on PATH; install it with your system's package manager"
  done
}

# wait_until SECONDS COMMAND...: fails if the command has not succeeded in that time.
wait_until() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}
