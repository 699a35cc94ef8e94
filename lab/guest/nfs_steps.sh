# shellcheck shell=bash
# Steps of the scripts that lab/guest/nfs.py runs in the guest. They write to the guest's /tmp until `finish`, because
# waiting for the host's disk would let a guest that counts instructions skip ahead in time.

# Every program that starts, and every file of a locale, costs the emulated processor dearly.
export LC_ALL=C
[[ -p /tmp/never ]] || mkfifo /tmp/never
sleep() { read -rt "$1" <>/tmp/never || true; }

OUT=/tmp/out
TRACING=/sys/kernel/tracing
rm -rf $OUT
mkdir $OUT
trap 'echo "failed at ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

# For an agent that need not count traffic too, and for one that sends no probes either.
printf '[capture]\ntraffic = false\n' >/tmp/storage.toml
printf '[capture]\ntraffic = false\n[rpc]\nprobe = false\n' >/tmp/passive.toml

rig() { "$REPOSITORY/lab/guest/nfs_rig.sh" "$@"; }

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
    wait_until agent_says "$1" 'ready|Tracing'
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

# await_tick NAME: returns once that agent has stored everything up to the call, however late its ticks are.
await_tick() {
    for _ in 1 2 3; do
        echo >/tmp/now
        wait_until test "$OUT/$1/history.db-wal" -nt /tmp/now
    done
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

FIO=(fio --thread --direct=1 --rw=randread --bs=4k --ioengine=libaio --randrepeat=0 --output-format=json
    --clocksource=clock_gettime --disk_util=0)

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
has_open() {
    kill -0 "$1" || exit 1
    [[ $(/busybox ls -l "/proc/$1/fd" 2>/dev/null) == *"-> $2"* ]]
}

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
    /busybox cat $TRACING/trace >"$OUT/$1.trace"
}

finish() { cp -r $OUT/. "$WORK/$1"; }
