#!/busybox sh
# shellcheck shell=dash
# The guest's first process: mounts the host's directories, then runs the jobs that qemu.py sends on a serial port.

prepare_root() {
    for module in /modules/*; do
        /busybox insmod "$module"
    done
    # The initramfs cannot be left with pivot_root, which containers need.
    /busybox mkdir /new
    /busybox mount -t tmpfs -o mode=755 root /new
    /busybox cp -a /tree/. /busybox /init /new/
    exec /busybox switch_root /new /init serve
}

mount_at() {
    /busybox mkdir -p "$3"
    /busybox mount -t "$1" -o "${4:-rw}" "$2" "$3"
}

serve() {
    mount_at proc proc /proc
    mount_at sysfs sysfs /sys
    mount_at devtmpfs dev /dev
    mount_at devpts devpts /dev/pts
    mount_at tmpfs shm /dev/shm
    mount_at tmpfs tmp /tmp
    mount_at tmpfs run /run mode=755
    mount_at cgroup2 cgroup2 /sys/fs/cgroup
    mount_at tracefs tracefs /sys/kernel/tracing
    mount_at bpf bpf /sys/fs/bpf
    while read -r tag options path; do
        mount_at 9p "$tag" "$path" "trans=virtio,version=9p2000.L,msize=512000,$options"
    done </.guest/shares
    /busybox ln -s /proc/self/fd /dev/fd
    /busybox ln -s fd/0 /dev/stdin
    /busybox ln -s fd/1 /dev/stdout
    /busybox ln -s fd/2 /dev/stderr
    /busybox ip link set lo up
    echo guest >/proc/sys/kernel/hostname

    until [ -e /dev/vport0p1 ]; do /busybox sleep 0.05; done
    exec 3<>/dev/vport0p1
    set +e
    echo "0 0" >&3
    # A job started with & would ignore SIGINT, and so would all that it runs.
    /init listen
}

listen() {
    set +e
    while read -r verb job <&3; do
        case $verb in
        run) /usr/bin/setsid -f /init job "$job" ;;
        kill)
            until [ -s "/.guest/$job.pid" ]; do /busybox sleep 0.05; done
            read -r pid <"/.guest/$job.pid"
            kill -9 "-$pid"
            echo "$job 137" >&3
            ;;
        esac
    done
}

job() {
    set +e
    echo $$ >"/.guest/$1.pid"
    (exec /usr/bin/bash "/.guest/jobs/$1.sh" </dev/null >"/.guest/jobs/$1.out" 2>"/.guest/jobs/$1.err" 3>&-)
    echo "$1 $?" >&3
}

set -e
case ${1:-} in
serve) serve ;;
listen) listen ;;
job) job "$2" ;;
*) prepare_root ;;
esac
