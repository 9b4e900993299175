# shellcheck shell=busybox
# The program of every restic Job. It is constant: whatever a user wrote arrives as an argument, and is never evaluated.
# It runs restic and reports facts; keywake decides what they mean. It condenses only what a report could not hold.
#
#   sh -c "$this" keywake TASK REPORT OPTIONS LOCK_WAIT PASSWORD_FILE DISTRUSTED ARGUMENT...
#
# Lists hold one entry a line. DISTRUSTED names the Jobs whose snapshots may be partial. REPORT gets lines of name=value,
# within the 4096 bytes of a termination message. One without `reason` is of a Job that was killed.
set -u -f
IFS='
'
task=$1 report=$2 options=$3 lock_wait=$4 password=$5 distrusted=$6
shift 6

# Passwords come from files alone, which restic trims. The others would redirect or filter what it does.
unset RESTIC_PASSWORD RESTIC_PASSWORD_COMMAND RESTIC_PASSWORD_FILE RESTIC_REPOSITORY_FILE RESTIC_KEY_HINT RESTIC_HOST
export TZ=UTC LC_ALL=C
# restic would sign with the line end that `echo` or an editor left after a key in the Secret.
for name in $(awk 'BEGIN { for (n in ENVIRON) if (n ~ /^[A-Z][A-Z0-9_]*$/ && ENVIRON[n] ~ /[\r\n]$/) print n }'); do
  export "$name=$(awk -v n="$name" 'BEGIN { text = ENVIRON[n]; sub(/[\r\n]+$/, "", text); print text }')"
done
out=$TMPDIR/out err=$TMPDIR/err snapshots=$TMPDIR/snapshots
child='' code=0 limit=''

# As process 1 the shell would ignore the signal, and restic would be killed with its lock in place.
trap 'kill -TERM $child; wait; exit 143' TERM INT

say() { printf '%s=%s\n' "$1" "$2" >>"$report"; }
say_each() { sed "s/^/$1=/" >>"$report"; }
say_json() { say "$1" "$(tr -d '\n' <"$out")"; }

end() {
  say reason "$1"
  [ "$1" = Done ]
  exit
}

# Runs restic, and leaves its output in $out and $err.
try() {
  # shellcheck disable=SC2086
  $limit restic --password-file "$password" $options "$@" >"$out" 2>"$err" &
  child=$!
  wait $child
  code=$?
  cat "$err" >&2
  # Stopped by `timeout`, restic exits 1 or 130, depending on what it was doing.
  if [ -n "$limit" ] && [ $code = 130 ]; then code=1; fi
  [ $code -lt 128 ] || exit $code
  return $code
}

# For a read that needs no lock. restic would retry an unreachable store for a quarter of an hour.
peek() {
  limit="timeout${IFS}60"
  try --no-lock "$@"
  limit=''
  return $code
}

# For work that needs a lock. A plain `unlock` removes only what restic itself holds to be stale.
locked() {
  try "$@"
  [ $code = 11 ] || return $code
  try unlock
  try --retry-lock "$lock_wait" "$@"
}

# Runs a `forget`, which exits 0 even if the store refuses to delete a snapshot, as an append-only one does.
strictly() { "$@" && ! grep -q '^unable to remove' "$err"; }

tell_errors() { awk 'NF && !seen[$0]++ && ++n <= 3; END { if (n > 3) print }' "$err" | cut -c 1-600 | say_each error; }

# Ends with the cause of restic's last failure.
fail() {
  case $code in
    10) end NoRepository ;;
    12) end WrongPassword ;;
    11)
      try --no-lock list locks && try --no-lock cat lock "$(head -n 1 "$out")" && say_json lock
      end Locked
      ;;
  esac
  tell_errors
  end "${1:-ResticFailed}"
}

# Writes "time id trust claim-uid repository-uid files bytes configuration claim-created host" for each snapshot into
# $snapshots, oldest first. Nothing else here reads restic's JSON.
list_snapshots() {
  try --no-lock snapshots --json "$@" || fail
  sed 's/{"time":"/\n/g' "$out" | DISTRUSTED=$distrusted awk '
    function after(text, at) {
      at = index($0, text)
      if (at == 0) return "-"
      text = substr($0, at + length(text))
      return substr(text, 1, match(text, /[",}]/) - 1)
    }
    # To the second. A snapshot keeps the zone of the machine that made it.
    function utc(time, clock, offset) {
      clock = substr(time, 1, 19)
      if (!match(time, /[-+][0-9][0-9]:[0-9][0-9]$/)) return clock
      offset = (substr(time, RSTART, 1) == "-" ? -60 : 60) * (substr(time, RSTART + 1, 2) * 60 + substr(time, RSTART + 4))
      gsub(/[-T:]/, " ", clock)
      return strftime("%Y-%m-%dT%H:%M:%S", mktime(clock) - offset)
    }
    BEGIN { split(ENVIRON["DISTRUSTED"], names, "\n"); for (each in names) bad[names[each]] = 1 }
    NR > 1 {
      time = substr($0, 1, index($0, "\"") - 1)
      fraction = match(time, /\.[0-9]+/) ? substr(time, RSTART + 1, RLENGTH - 1) : ""
      head[NR] = utc(time) "." substr(fraction "000000000", 1, 9) "Z " after("\"id\":\"")
      run[NR] = after("\"keywake-run=")
      # Snapshots that keywake did not make are of no common run.
      if (run[NR] == "-") run[NR] = "-" NR
      tail[NR] = after("\"keywake-claim-uid=") " " after("\"keywake-repository-uid=") " " \
        after("\"total_files_processed\":") " " after("\"total_bytes_processed\":") " " \
        after("\"keywake-configuration=") " " after("\"keywake-claim-created=") " " after("\"hostname\":\"")
      if (index($0, "\"keywake-partial\"")) bad[run[NR]] = 1
    }
    END { for (n = 2; n <= NR; n++) print head[n], (run[n] in bad ? "bad" : "good"), tail[n] }
  ' | sort >"$snapshots"
}

# restic skips a snapshot that it cannot load, and exits 0. It could be the latest.
require_all() { ! grep -q '^Ignoring' "$err" || fail; }

# Of the rows on standard input, reports the newest of each claim.
say_series() {
  awk '{ $8 = $10 = "-"; NF = 10; last[$4] = $0 } END { for (uid in last) print last[uid] }' | sort | tail -n 8 | say_each series
}

identify() { peek cat config && say_json json || fail Unreachable; }
measure() { try --no-lock stats --mode raw-data --json && say_json json || fail; }

# Two inits at once both succeed, and leave two keys of which only one fits. restic takes whichever it finds first.
verify_keys() {
  try --no-lock list keys || fail Unreachable
  keys=$(cat "$out")
  [ "$(wc -l <"$out")" -gt 1 ] || return
  for key in $keys; do peek --key-hint "$key" cat config || fail Unreachable; done
}

# open MAY_CREATE EARLIER_PASSWORD_FILE...: makes the password open the repository. It can be repeated at any point.
task_open() {
  may_create=$1 wanted=$password
  shift
  say creating "$may_create"
  peek cat config
  if [ $code = 10 ] && [ "$may_create" = yes ]; then
    try init || fail
    say created yes
  elif [ $code = 12 ]; then
    for password in "$@"; do
      peek cat config
      [ $code = 12 ] || break
    done
    [ $code = 0 ] || fail Unreachable
    locked key add --new-password-file "$wanted" || fail
    password=$wanted
  elif [ $code != 0 ]; then
    fail Unreachable
  fi
  identify
  try --no-lock list snapshots || fail Unreachable
  say snapshots "$(wc -l <"$out")"
  # One that holds backups is taken as it is, so that this never stands in the way of a recovery.
  if [ "$may_create" = yes ] && [ ! -s "$out" ]; then verify_keys; fi
}

# retire EARLIER_PASSWORD_FILE...: removes their keys, duplicates too. restic never removes the key that is in use.
task_retire() {
  wanted=$password
  for earlier in "$@"; do
    while password=$earlier && peek key list; do
      key=$(sed -n 's/^\*\([0-9a-f]*\).*/\1/p' "$out")
      password=$wanted
      locked key remove "$key" || fail
    done
    [ $code = 12 ] || fail
  done
}

# The pod has a dead Job's host name, so restic takes that Job's locks, and no live one, for stale. It goes twice
# because the first process may happen to have the dead one's ID.
task_unlock() { try unlock && try unlock || fail; }

# backup HOST CONFIGURATION CLAIM_UID CLAIM_CREATED ACCEPTED SIZES_SINCE SHARE RUN RESTIC_ARGUMENT...
task_backup() {
  host=$1 configuration=$2 uid=$3 created=$4 accepted=$5 since=$6 share=$7 run=$8
  shift 8
  list_snapshots --host "$host"
  good=$(awk '$3 == "good"' "$snapshots")
  if [ "$accepted" != yes ] && ! echo "$good" | grep -q -F " good $uid "; then
    require_all
    [ -z "$good" ] || { echo "$good" | say_series && end ForeignSnapshots; }
  fi
  echo "$good" | awk -v c="$configuration" '$8 == c' | say_series
  # The last size, and the last one after which less than SHARE of it was left.
  echo "$good" | awk -v c="$configuration" -v uid="$uid" -v created="$created" -v since="$since" -v share="$share" '
    $8 == c && $1 >= since && ($4 == uid || $1 < created) {
      if ($6 + $7 < size * share) fall = last
      size = $6 + $7; last = $1 " " $6 " " $7
    }
    END { print "last=" last; print "fall=" fall }' >>"$report"

  say wrote yes
  locked backup --json --quiet --host "$host" --tag "keywake-run=$run" "$@"
  if [ $code = 3 ]; then
    tell_errors
    # restic has saved what it could read. If it cannot be removed, say while others are at work, a second snapshot
    # marks it, which takes no exclusive lock and holds even if this cluster is lost.
    if strictly try forget --tag "keywake-run=$run" --unsafe-allow-remove-all; then
      say wrote no
    else
      locked backup --quiet --host "$host" --tag keywake-partial --tag "keywake-run=$run" \
        --time '2000-01-01 00:00:00' --stdin-filename partial --stdin-from-command -- echo "$run"
    fi
    end Unreadable
  fi
  [ $code = 0 ] && grep -q snapshot_id "$out" && say_json json || fail
}

# find HOST BEFORE ID CONFIGURATION: reports what a restore can choose from, and logs every row.
task_find() {
  list_snapshots ${1:+"--host=$1"}
  if [ -n "$1" ]; then require_all; else tell_errors; fi
  sed 's/^/row=/' "$snapshots"
  say snapshots "$(wc -l <"$snapshots")"
  awk -v id="$3" 'id && index($2, id) == 1 && ++n <= 2' "$snapshots" | cut -c 1-1000 | say_each row
  awk -v before="$2" -v c="$4" '$3 == "good" && (before == "" || $1 < before) && (c == "" || $8 == c)' "$snapshots" |
    say_series
}

# restore ID FOLDER TARGET PATHS DELETE LEAST_BYTES RESTIC_ARGUMENT...
task_restore() {
  snapshot=$1 folder=$2 target=$3 paths=$4 delete=$5 least=$6 listed=$TMPDIR/listed
  shift 6
  try --no-lock ls --long --recursive "$snapshot" "${folder:-/}" || fail
  # Each entry as stat should print it afterwards. One whose name cannot be told from what follows it is left out.
  PATHS=$paths awk -v folder="$folder" -v target="$target" -v report="$report" -v least="$least" '
    BEGIN { count = split(ENVIRON["PATHS"], paths, "\n") }
    !match($0, /^[-a-zA-Z]+ +[0-9]+ +[0-9]+ +[0-9]+ [-0-9]+ [0-9:]+ \//) { entry = ""; next }
    { if (entry) print entry
      path = substr($0, RLENGTH + length(folder)); kind = substr($1, 1, length($1) - 9)
      mode = (kind ~ /u/) * 4 + (kind ~ /g/) * 2 + (kind ~ /t/)
      for (n = 8; n >= 0; n--) mode = mode * 2 + (substr($1, length($1) - n, 1) != "-")
      unclear = path ~ /^\/lost\+found(\/|$)/ || (kind ~ /L/ && (path ~ / -> .* -> / || !sub(/ -> .*/, "", path)))
      chosen = !count; for (n in paths) if (index(folder path "/", paths[n] "/") == 1) chosen = 1
      if (kind !~ /[dLDpS]/) { files += chosen; bytes += chosen * $4; total += $4 }
      entry = unclear || !chosen ? "" : sprintf("%o %s:%s ", mode, $2, $3) target path }
    END { if (entry) print entry; printf "files=%.0f\nbytes=%.0f\ntotal=%.0f\n", files, bytes, total >>report; exit total < least }
  ' "$out" >"$listed" || whole=no
  for path in $paths; do
    cut -d ' ' -f 3- "$listed" | grep -q -x -F "$target${path#"$folder"}" || { say path "${path#"$folder"}" && end NoPath; }
  done
  [ -z "${whole-}" ] || end PartialSnapshot
  [ "$delete" != yes ] || grep -q -F " $target/" "$listed" || end EmptySnapshot

  say wrote yes
  mkdir -p "$target"
  locked restore --json --quiet --sparse --verify "$snapshot:${folder:-/}" --target "$target" "$@" || fail
  # restic leaves out the folder itself, whose owner and mode a database may insist on.
  IFS=' ' read -r mode owner path <"$listed"
  [ "$path" != "$target" ] || { chown "$owner" "$target"; chmod "$mode" "$target"; }
  # Unless it is root, restic says nothing of an owner or mode that it could not set.
  cut -d ' ' -f 3- "$listed" | tr '\n' '\0' | xargs -0 -r stat -c '%a %u:%g %n' 2>&1 | awk -v listed="$listed" '
    function differs(found) { if (++count <= 3) print "difference=" found " " substr(wanted, 1, 300) }
    (getline wanted <listed) > 0 && $0 != wanted { differs($1 ~ /^[0-7]+$/ ? $1 " " $2 : "- -") }
    END { while ((getline wanted <listed) > 0) differs("- -"); print "differences=" count + 0 }' >>"$report"
}

# tidy OWN_UIDS CONFIGURATION NEWEST RESTIC_FORGET_ARGUMENT...: removes partial snapshots, and only then applies retention,
# for which they would count. Retention covers each claim whose newest snapshot is still among the IDs in NEWEST.
task_tidy() {
  own=$1 configuration=$2 newest=$3
  shift 3
  list_snapshots && require_all
  say good "$(awk '$3 == "good"' "$snapshots" | wc -l)"
  awk '{ last[$5] = $1 " " $5 " " substr($10, 1, 130) } END { for (uid in last) if (uid != "-") print last[uid] }' \
    "$snapshots" | grep -v -F "$own" | sort | tail -n 4 | say_each writer
  # The marks, which are dated 2000, go last.
  partial=$(awk '$3 == "bad" && $1 !~ /^2000/ { print $2 }' "$snapshots")
  marks=$(awk '$3 == "bad" && $1 ~ /^2000/ { print $2 }' "$snapshots")
  claims=$(awk -v c="$configuration" '$3 == "good" && $8 == c { last[$4] = $2 } END {
      for (uid in last) print last[uid], "--tag=keywake-configuration=" c ",keywake-claim-uid=" uid
    }' "$snapshots" | grep -F "${newest:-no ID}" | cut -d ' ' -f 2)
  # shellcheck disable=SC2086
  for ids in "$partial" "$marks"; do [ -z "$ids" ] || strictly locked forget $ids || fail; done
  # shellcheck disable=SC2086
  [ -z "$claims" ] || strictly locked forget --quiet --group-by host $claims "$@" || fail
  measure
}

# check RESTIC_ARGUMENT...
task_check() { locked check --json "$@" && measure || fail; }

# This reads restic's listings and errors, which another version may word otherwise.
case $(restic version) in 'restic 0.18.'*) ;; *) say version "$(restic version | cut -c 1-80)" && end UnsupportedRestic ;; esac
say user "$(id -u)"
[ "$task" = open ] || identify
"task_$task" "$@"
end Done
