# shellcheck shell=bash
# A real knfsd in its own network namespace, behind a veth. Each verb is the function rig_VERB.
#
#   up [wire]                         start it; with `wire`, packets have wire size, as loss and rate limits need
#   mount DIR VERSION [OPTIONS]       mount the export (/srv/export on the server); over IPv6 with proto=tcp6
#   file NAME... MIB                  make files that anyone may read and write
#   network MS [NETEM OPTIONS...]     the round trip; options (loss 2%, rate 100mbit) apply each way
#   mtu BYTES                         of both ends; a connection never exceeds the one that it began with
set -euo pipefail

readonly CLIENT=10.9.1.1 SERVER=10.9.2.1 CLIENT6=fd00:9::1 SERVER6=fd00:9::2
readonly EXPORT=/srv/export DISK=nfs-disk SECTORS=$((400 * 2048))

on_server() { nsenter --net=/run/netns/nfs-server --mount=/run/nfs-rig/mounts --wd=/ "$@"; }
device_mapper() { DM_DISABLE_UDEV=1 dmsetup --noudevsync "$@"; }

# Since 6.7 dm-delay spins in a kernel thread unless some delay is 50 ms or more. A RAM disk gets no flushes.
disk_table() { echo "0 $SECTORS delay /dev/ram0 0 $1 /dev/ram0 0 $1 /dev/ram0 0 50"; }

# A new table brings readahead back, and most reads would never meet the delay.
resume_disk() {
    device_mapper resume --nolockfs $DISK
    echo 0 >/sys/block/dm-0/queue/read_ahead_kb
}

make_disk() {
    modprobe brd rd_nr=1 rd_size=$((SECTORS / 2))
    device_mapper create $DISK --table "$(disk_table 0)"
    mkfs.ext4 -q -b 4096 -N 65536 -O ^has_journal,^resize_inode -E nodiscard,assume_storage_prezeroed=1 /dev/dm-0
    resume_disk
    mkdir -p $EXPORT
    mount -t ext4 -o noatime /dev/dm-0 $EXPORT
    chmod 1777 $EXPORT
}

make_network() {
    local segments=65535
    if [[ $1 == wire ]]; then segments=1; fi
    ip netns add nfs-server
    ip -batch - <<END
link add to-server gso_max_segs $segments type veth peer to-client gso_max_segs $segments netns nfs-server
address add $CLIENT/16 dev to-server
address add $CLIENT6/64 dev to-server nodad
link set to-server up
END
    ip -netns nfs-server -batch - <<END
address add $SERVER/16 dev to-client
address add $SERVER6/64 dev to-client nodad
link set to-client up
link set lo up
END
}

# The server's daemons get a /run and a /var/lib/nfs of their own, so that the client can run its own statd.
make_server() {
    mkdir -p /run/nfs-rig /var/lib/nfs
    mount -t tmpfs --make-private rig /run/nfs-rig
    touch /run/nfs-rig/mounts
    # The kernel binds a mount namespace only into an older one, and numbers them for each CPU.
    taskset 1 unshare --mount=/run/nfs-rig/mounts true
    on_server bash -e <<END
mount -t tmpfs run /run
mount -t tmpfs state /var/lib/nfs
mkdir -p /run/rpcbind /run/rpc_pipefs /var/lib/nfs/{rpc_pipefs,nfsdcld,sm,sm.bak}
touch /var/lib/nfs/{etab,rmtab}
mount -t nfsd nfsd /proc/fs/nfsd
mount -t rpc_pipefs sunrpc /var/lib/nfs/rpc_pipefs
rpcbind
# Unless nfsdcld is listening when the server starts, the first OPEN waits out the whole grace period.
nfsdcld --pipefsdir /var/lib/nfs/rpc_pipefs --foreground --debug >/run/nfsdcld.log 2>&1 &
exportfs -i -o rw,sync,no_root_squash,no_subtree_check,insecure,fsid=0 '*:$EXPORT'
rpc.mountd
until grep -q 'Starting event dispatch' /run/nfsdcld.log; do kill -0 \$!; sleep 0.2; done
END
}

name_things() {
    [[ -e /etc/netconfig ]] || cat >/etc/netconfig <<END
udp tpi_clts v inet udp - -
tcp tpi_cots_ord v inet tcp - -
tcp6 tpi_cots_ord v inet6 tcp - -
local tpi_cots_ord - loopback - - -
END
    printf 'ip 0 IP\ntcp 6 TCP\nudp 17 UDP\n' >>/etc/protocols
    printf 'sunrpc 111/tcp portmapper rpcbind\nsunrpc 111/udp portmapper rpcbind\nnfs 2049/tcp\nnfs 2049/udp\n' \
        >>/etc/services
}

rig_start() { on_server rpc.nfsd --grace-time 10 16; }

rig_up() {
    modprobe -a veth sch_netem nfsd ext4 dm-delay
    # A delegation's recall would stall a v3 mount of the same file for five seconds.
    echo 0 >/proc/sys/fs/leases-enable
    name_things
    make_disk
    make_network "${1:-}"
    make_server
    rig_start
}

rig_mount() {
    mkdir -p "$1"
    if [[ $2 == 3 ]]; then path=$EXPORT defaults=nolock,; else path=/ defaults=; fi
    if [[ ${3:-} == *proto=tcp6* ]]; then server=[$SERVER6]; else server=$SERVER; fi
    mount.nfs "$server:$path" "$1" -o "${defaults}vers=$2${3:+,$3}"
}

rig_file() {
    # Not zeros, which READ_PLUS may send as a hole.
    cd $EXPORT
    umask 0
    head -c "${*: -1}M" <(yes inquest) | tee "${@:1:$#-1}" >/dev/null
    sync -f .
}

rig_network() {
    half=$(printf '%.0f' "$1e3")
    half="$((half / 2))us"
    shift
    # netem keeps a rate that a later change does not name.
    tc qdisc replace dev to-server root netem limit 10000 delay "$half" rate 0 "$@"
    tc -netns nfs-server qdisc replace dev to-client root netem limit 10000 delay "$half" rate 0 "$@"
}

rig_mtu() {
    ip link set to-server mtu "$1"
    ip -netns nfs-server link set to-client mtu "$1"
}
