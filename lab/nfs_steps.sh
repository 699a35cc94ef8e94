# shellcheck shell=bash
# Steps of the scripts that lab/nfs.py runs in the guest. They write to the guest's /tmp until `finish`, because
# waiting for the host's disk would let a guest that counts instructions skip ahead in time.

OUT=/tmp/out
TRACING=/sys/kernel/tracing
rm -rf $OUT
mkdir $OUT
trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

# For an agent that need not count traffic too, and for one that sends no probes either.
printf '[capture]\ntraffic = false\n' >/tmp/storage.toml
printf '[capture]\ntraffic = false\n[rpc]\nprobe = false\n' >/tmp/passive.toml

rig() { "$REPOSITORY/lab/nfs_rig.sh" "$@"; }

# The console shows how far a script came that never ends.
mark() {
    echo "$1 $EPOCHREALTIME" >>$OUT/marks
    echo "mark $1 $SECONDS" >/dev/console
}

next_second() { sleep "0.$(printf %06d $((999999 - 10#${EPOCHREALTIME#*.})))"; }

# wait_until COMMAND...
wait_until() {
    local deadline=$((SECONDS + 240))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never true: $*" >&2 && return 1; }
        sleep 0.3
    done
}

# start_daemon NAME COMMAND...: returns once it says that it is ready.
start_daemon() {
    "${@:2}" >"$OUT/$1.log" 2>&1 &
    echo $! >"/tmp/$1.pid"
    wait_until agent_says "$1" 'ready\|Tracing'
}

# start_agent NAME [OPTION...]: its store is $OUT/NAME.
start_agent() { start_daemon "$1" "$INQUEST" agent --data "$OUT/$1" --host guest "${@:2}"; }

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

FIO=(fio --thread --direct=1 --rw=randread --bs=4k --ioengine=libaio --randrepeat=0 --output-format=json)

# load NAME FILE [FIO OPTION...]: direct random reads of 4 KiB, unless the options say otherwise.
load() { "${FIO[@]}" --name="$1" --filename="$2" "${@:3}" >"$OUT/$1.json"; }

# start_load FILE [FIO OPTION...]: the same in the background, until end_load.
start_load() {
    "${FIO[@]}" --name=load --filename="$1" --time_based --runtime=3600 "${@:2}" >/dev/null &
    workload=$!
    wait_until has_open $workload "$1"
}

end_load() {
    kill -9 "$workload"
    wait "$workload" 2>/dev/null || true
}

# has_open PID FILE
has_open() { [[ -n $(find "/proc/$1/fd" -lname "$2" 2>/dev/null) ]]; }

# The next mount then gets a new connection.
nothing_is_mounted() { (($(wc -l </proc/fs/nfsfs/servers) == 1)); }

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
