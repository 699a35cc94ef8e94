# shellcheck shell=bash
# The steps of demo/guest/steps.sh, and those that only tests and benchmarks need.

# shellcheck source=demo/guest/steps.sh
source /.guest/steps.sh

REPOSITORY=$PWD
TRACING=/sys/kernel/tracing
trap '(($? == 0)) || cp $OUT/*.log "$WORK"' EXIT

# For an agent that watches only the kernel's NFS client, and for one that sends no probes either.
printf '[capture]\ntraffic = false\nblock = false\nlibnfs = false\n' >/tmp/storage.toml
printf '[capture]\ntraffic = false\nblock = false\nlibnfs = false\n[rpc]\nprobe = false\n' >/tmp/passive.toml

rig() { "$REPOSITORY/lab/guest/nfs_rig.sh" "$@"; }

# await_tick NAME: returns once that agent has stored everything up to the call, however late its ticks are.
await_tick() {
    for _ in 1 2 3; do
        echo >/tmp/now
        wait_until test "$OUT/$1/history.db-wal" -nt /tmp/now
    done
}

# without_preemption COMMAND...: emulation makes a probe slow enough for Linux 7 to preempt it and both its standbys,
# and then to skip all three. Meanwhile a task keeps its CPU until it sleeps.
without_preemption() {
    local release slice_ns settings=/sys/kernel/debug/sched
    read -r release </proc/sys/kernel/osrelease
    if ((${release%%.*} < 7)); then
        "$@"
        return
    fi
    [[ -d $settings ]] || mount -t debugfs debugfs /sys/kernel/debug
    slice_ns=$(<$settings/base_slice_ns)
    echo NO_WAKEUP_PREEMPTION >$settings/features
    echo 2000000000 >$settings/base_slice_ns
    "$@"
    echo "$slice_ns" >$settings/base_slice_ns
    echo WAKEUP_PREEMPTION >$settings/features
}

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

# sleeps_in CGROUP PATTERN: whether something that `as` started there is inside such a function of the kernel.
# A program is loaded from the host, which can take any time of the guest's clock.
sleeps_in() {
    local thread
    while read -r thread; do
        if grep -qs "$2" "/proc/$thread/stack"; then return; fi
    done 2>/dev/null <"/sys/fs/cgroup/$1/cgroup.threads"
    return 1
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

# stop CGROUP: ends what `as` started there.
stop() {
    echo 1 >"/sys/fs/cgroup/$1/cgroup.kill"
    wait_until grep -q 'populated 0' "/sys/fs/cgroup/$1/cgroup.events"
}
