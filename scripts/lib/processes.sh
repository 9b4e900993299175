# shellcheck shell=bash
# Background processes. One that outlives the script is kept as DIR/NAME.pid and DIR/NAME.log.

# start_process DIR NAME COMMAND...: the command line must mention DIR, which is how the process is recognised later.
start_process() {
  local dir=$1 name=$2
  shift 2
  nohup "$@" >>"$dir/$name.log" 2>&1 </dev/null &
  echo $! >"$dir/$name.pid"
  disown $!
  # Until the child has replaced this shell, it would look like a stranger.
  while kill -0 $! 2>/dev/null && ! is_running "$dir" "$name"; do sleep 0.01; done
}

free_ports() { "$BIN/deno" run --no-config --allow-net=127.0.0.1 "$ROOT/scripts/lib/free_ports.ts"; }

# A recorded id may since have passed to another process, so the command line has to match too.
is_running() {
  [[ -f $1/$2.pid && $(ps -ww -o command= -p "$(<"$1/$2.pid")") == *"$1/"* ]]
}

has_ended() { ! is_running "$@"; }

# Without ceremony, because nothing that is started this way holds data worth keeping.
stop_process() {
  if is_running "$1" "$2"; then
    kill -KILL "$(<"$1/$2.pid")" 2>/dev/null || true
    wait_until 30 has_ended "$1" "$2" || die "$2 (process $(<"$1/$2.pid")) did not end"
  fi
  rm -f "$1/$2.pid"
}

# await_process DIR NAME CHECK...: waits for the check to pass, and gives up at once if the process ends.
await_process() {
  # RabbitMQ can take minutes to boot while other test files keep the cores busy.
  local dir=$1 name=$2 deadline=$((SECONDS + 360))
  shift 2
  until "$@" >/dev/null 2>&1; do
    if has_ended "$dir" "$name" || ((SECONDS >= deadline)); then
      say "$name did not become ready; $dir/$name.log ends with:"
      tail -n 15 "$dir/$name.log" >&2
      return 1
    fi
    sleep 0.1
  done
}

# Runs a command in a process group of its own and then ends all that it started, control planes included.
# The caller's EXIT trap has to call end_group too, for when a signal cuts the wait short.
group=
run_in_group() {
  local status=0
  set -m
  "$@" </dev/null &
  group=$!
  set +m
  wait $group || status=$?
  end_group
  return $status
}

end_group() {
  [[ -n $group ]] || return 0
  disown "$group" 2>/dev/null || true
  kill -KILL -- "-$group" 2>/dev/null || true
  group=
}
