#!/bin/bash
# The guest's NFS server, as a command. It has the verbs of demo/guest/nfs_server.sh, and these:
#
#   lock_managers                     start what v3's locks need, at both ends
#   disk MS                           the delay of each read and write of the server's disk
#   forget                            empty the server's cache of files, so that reads reach its disk
#   stop | start                      the server refuses connections; accepts them again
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
rig_freeze() { device_mapper suspend --nolockfs $DISK; }
rig_thaw() { resume_disk; }

if ! declare -F "rig_${1:-}" >/dev/null; then
    sed -n 's/^#   //p' /.guest/nfs_server.sh "$0" >&2
    exit 2
fi
"rig_$1" "${@:2}"
