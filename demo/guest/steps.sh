# shellcheck shell=bash
# Steps of the scripts that recording.py runs in the guest. They write to the guest's /tmp until `finish`, because
# waiting for the host's disk would let a guest that counts instructions skip ahead in time.

# Every program that starts, and every file of a locale, costs the emulated CPU dearly.
export LC_ALL=C
[[ -p /tmp/never ]] || mkfifo /tmp/never
sleep() { read -rt "$1" <>/tmp/never || true; }

OUT=/tmp/out
rm -rf $OUT
mkdir $OUT
trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

rig() (
    # shellcheck source=demo/guest/nfs_server.sh
    source /.guest/nfs_server.sh
    "rig_$1" "${@:2}"
)

# The console shows how far a script came that never ends.
mark() {
    echo "$1 $EPOCHREALTIME" >>$OUT/marks
    echo "mark $1 $SECONDS" >/dev/console
}

next_second() {
    local pause
    printf -v pause 0.%06d $((1000000 - 10#${EPOCHREALTIME#*.}))
    sleep "${pause/0.1000000/1}"
}

# wait_until COMMAND...: the only time limit is the host's, since a guest that counts instructions skips idle time.
wait_until() {
    until "$@"; do sleep 0.2; done
}

# start_daemon NAME COMMAND...: returns once it says that it is ready.
start_daemon() {
    : >"$OUT/$1.log"
    "${@:2}" >>"$OUT/$1.log" 2>&1 &
    echo $! >"/tmp/$1.pid"
    wait_until agent_says "$1" $'(^|\n)(ready|Tracing)(:| |$)'
}

# start_agent NAME [OPTION...]: its store is $OUT/NAME.
start_agent() { start_daemon "$1" "$INQUEST" agent --data "$OUT/$1" --host guest "${@:2}"; }

agent_says() {
    local pid said
    read -r pid <"/tmp/$1.pid"
    kill -0 "$pid" || { cat "$OUT/$1.log" >&2 && exit 1; }
    read -rd '' said <"$OUT/$1.log" || true
    [[ $said =~ $2 ]]
}

stop_agent() {
    local pid
    pid=$(<"/tmp/$1.pid")
    kill "$pid"
    wait "$pid" || { cat "$OUT/$1.log" >&2 && return 1; }
}

# as UID CGROUP COMMAND...
as() (
    mkdir -p "/sys/fs/cgroup/$2"
    echo $BASHPID >"/sys/fs/cgroup/$2/cgroup.procs"
    exec setpriv --reuid "$1" --regid "$1" --clear-groups "${@:3}"
)

finish() { cp -r $OUT/. "$WORK/$1"; }
