# shellcheck shell=sh
# Runs a dump's command in the user's image, into the pipe that restic reads: sh -c "$this" FOLDER COMMAND...
# The exit code is written while the pipe is still open, so output that ends without one is known to be cut short.
trap 'exit 143' TERM
{
  until [ -p "$0/pipe" ]; do sleep 1; done
  exec 3>"$0/pipe"
  ("$@") >&3 3>&-
  code=$?
  echo $code >"$0/code"
  exit $code
} &
wait $!
