# shellcheck shell=bash
# Steps of the scripts that lab/nfs.py runs in the guest. They write to the guest's /tmp until `finish`, because
# waiting for the host's disk would let a guest that counts instructions skip ahead in time.

OUT=/tmp/out
TRACING=/sys/kernel/tracing
mkdir -p $OUT

rig() { "$REPOSITORY/lab/nfs_rig.sh" "$@"; }

mark() { echo "$1 $EPOCHREALTIME" >>$OUT/marks; }

next_second() { sleep "0.$(printf %06d $((999999 - 10#${EPOCHREALTIME#*.})))"; }

# wait_until COMMAND...
wait_until() {
    local deadline=$((SECONDS + 240))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never true: $*" >&2 && return 1; }
        sleep 0.3
    done
}

# start_agent NAME [OPTION...]: its store is $OUT/NAME.
start_agent() {
    local name=$1
    shift
    "$INQUEST" agent --data "$OUT/$name" --host guest "$@" >>"$OUT/$name.log" 2>&1 &
    echo $! >"/tmp/$name.pid"
    wait_until agent_says "$name" ready
}

agent_says() {
    kill -0 "$(<"/tmp/$1.pid")" || { cat "$OUT/$1.log" >&2 && exit 1; }
    grep -q "$2" "$OUT/$1.log"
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

# load NAME FILE [FIO OPTION...]: direct random reads of 4 KiB, unless the options say otherwise.
load() {
    fio --name="$1" --filename="$2" --thread --direct=1 --rw=randread --bs=4k --ioengine=libaio --randrepeat=0 \
        --output-format=json "${@:3}" >"$OUT/$1.json"
}

# True once fio has a thread at work.
is_loaded() { pgrep -wx fio | tail -n +3 | grep -q .; }

# end_load PID: for a `load` in the background.
end_load() {
    pkill -INT -P "$1" -x fio
    wait "$1" || true
}

# trace_on EVENT...: the kernel's own record of sunrpc's events.
trace_on() {
    echo >$TRACING/trace
    for event in "$@"; do echo 1 >"$TRACING/events/sunrpc/$event/enable"; done
}

# trace_off NAME
trace_off() {
    echo 0 >$TRACING/events/sunrpc/enable
    cat $TRACING/trace >"$OUT/$1.trace"
}

finish() { cp -r $OUT/. "$WORK/$1"; }
