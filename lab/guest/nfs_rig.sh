#!/bin/bash
# The guest's NFS server, as a command. It has the verbs of demo/guest/nfs_server.sh, and these:
#
#   lock_managers                     start what v3's locks need, at both ends
#   disk MS                           the delay of each read and write of the server's disk
#   forget                            empty the server's cache of files, so that reads reach its disk
#   stop | start                      the server refuses connections; accepts them again
#   threads COUNT                     of the server
#   access ro | rw                    whether the export may be written
#   hold lock | lease FILE SECONDS    a process of the server holds that on a file of the export, in the background
#   freeze | thaw                     the server accepts calls, but its disk never answers; answers again
set -euo pipefail

if [[ -z ${INQUEST_GUEST:-} ]]; then
    echo "error: this rig loads modules and mounts disks, so it runs only in the guest (python3 -m lab.guest)" >&2
    exit 2
fi

# shellcheck source=demo/guest/nfs_server.sh
source /.guest/nfs_server.sh

rig_lock_managers() {
    mkdir -p /run/rpcbind /var/lib/nfs/{sm,sm.bak}
    rpcbind
    rpc.statd --no-notify
    on_server rpc.statd --no-notify
}

rig_disk() {
    device_mapper reload $DISK --table "$(disk_table "$1")"
    resume_disk
}

rig_forget() { find $EXPORT -maxdepth 1 -type f -size +1M -exec dd if={} iflag=nocache count=0 status=none \; ; }
rig_stop() { on_server rpc.nfsd 0; }
rig_threads() { on_server rpc.nfsd "$1"; }
rig_access() { on_server exportfs -i -o "$1,sync,no_root_squash,no_subtree_check,insecure,fsid=0" "*:$EXPORT"; }

# While a lease is being broken, the server tells its clients to try later.
rig_hold() {
    rm -f /tmp/held
    python3 -ISc '
import fcntl, signal, sys, time
kind, path, seconds = sys.argv[1:]
signal.signal(signal.SIGIO, signal.SIG_IGN)
file = open(path, "r+")
fcntl.lockf(file, fcntl.LOCK_EX) if kind == "lock" else fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
open("/tmp/held", "w")
time.sleep(int(seconds))' "$1" "$EXPORT/$2" "$3" &
    until [[ -e /tmp/held ]]; do
        kill -0 $!
        sleep 0.1
    done
}

rig_freeze() { device_mapper suspend --nolockfs $DISK; }
rig_thaw() { resume_disk; }

if ! declare -F "rig_${1:-}" >/dev/null; then
    sed -n 's/^#   //p' /.guest/nfs_server.sh "$0" >&2
    exit 2
fi
"rig_$1" "${@:2}"
