# shellcheck shell=bash
# The steps of nfs_steps.sh, and those that make disks: local ones, stacks, and remote ones behind the rig's network.

# shellcheck source=lab/guest/nfs_steps.sh
source lab/guest/nfs_steps.sh

CONFIGFS=/sys/kernel/config
TARGET_ADDRESS=10.9.2.1

printf '[capture]\ntraffic = false\nlibnfs = false\n' >/tmp/block.toml
printf '[capture]\ntraffic = false\nblock = false\nlibnfs = true\n' >/tmp/libnfs.toml

# A guest that counts instructions runs ahead of the host, and no answer speaks of the future.
date -s @1798000000 >/dev/null

modprobe -a configfs dm-mod dm-delay loop ext4
modprobe null_blk nr_devices=0
mountpoint -q $CONFIGFS || mount -t configfs configfs $CONFIGFS

dm() { DM_DISABLE_UDEV=1 dmsetup --noudevsync "$@"; }

# null_disk NAME MS TAGS [SETTING=VALUE...]: /dev/NAME has 256 MiB, and answers each request after MS.
null_disk() {
    mkdir "$CONFIGFS/nullb/$1"
    for setting in size=256 irqmode=2 "completion_nsec=$(($2 * 1000000))" "hw_queue_depth=$3" "${@:4}" power=1; do
        echo "${setting#*=}" >"$CONFIGFS/nullb/$1/${setting%=*}"
    done
    echo none >"/sys/block/$1/queue/scheduler"
    chmod 666 "/dev/$1"
}

# volume NAME TABLE: the logical volume NAME of the group vg, with 64 MiB, as /dev/mapper/vg-NAME. Again, it changes.
volume() {
    if [[ -e /dev/mapper/vg-$1 ]]; then
        dm reload "vg-$1" --table "0 131072 $2"
        dm resume --nolockfs "vg-$1"
    else
        dm create "vg-$1" --uuid "LVM-$1" --table "0 131072 $2"
        chmod 666 "/dev/mapper/vg-$1"
    fi
}

# delayed DEVICE OFFSET MS: a table. dm-delay spins in a kernel thread unless some delay is 50 ms or more.
delayed() { echo "delay $1 $2 $3 $1 $2 $3 $1 $2 50"; }

# file_system DEVICE DIRECTORY
file_system() {
    mkfs.ext4 -q -b 4096 -E nodiscard,lazy_itable_init=0 "$1"
    mkdir -p "$2"
    mount -t ext4 -o noatime "$1" "$2"
    chmod 1777 "$2"
}

in_server_network() { nsenter --net=/run/netns/nfs-server "$@"; }

# nvme_disk DEVICE: the rig's server offers it over NVMe/TCP, and this host gets /dev/nvme0n1.
nvme_disk() {
    local subsystem=$CONFIGFS/nvmet/subsystems/nqn.2026-01.test:disk port=$CONFIGFS/nvmet/ports/1
    modprobe -a nvmet-tcp nvme-tcp
    mkdir $subsystem $subsystem/namespaces/1 $port
    echo 1 >$subsystem/attr_allow_any_host
    echo -n "$1" >$subsystem/namespaces/1/device_path
    echo 1 >$subsystem/namespaces/1/enable
    for setting in trtype=tcp adrfam=ipv4 traddr=$TARGET_ADDRESS trsvcid=4420; do
        echo "${setting#*=}" >"$port/addr_${setting%=*}"
    done
    in_server_network ln -s $subsystem $port/subsystems/disk
    echo "transport=tcp,traddr=$TARGET_ADDRESS,trsvcid=4420,nqn=${subsystem##*/},keep_alive_tmo=600" >/dev/nvme-fabrics
    wait_until test -b /dev/nvme0n1
    chmod 666 /dev/nvme0n1
}

# iscsi_disk DEVICE: the same over iSCSI, as /dev/sda.
iscsi_disk() {
    local store=$CONFIGFS/target/core/iblock_0/disk name=iqn.2026-01.test:disk
    local group=$CONFIGFS/target/iscsi/$name/tpgt_1
    modprobe -a target_core_iblock iscsi_target_mod iscsi_tcp sd_mod
    mkdir -p $store $group/lun/lun_0
    echo "udev_path=$1" >$store/control
    echo 1 >$store/enable
    ln -s $store $group/lun/lun_0/disk
    in_server_network mkdir "$group/np/$TARGET_ADDRESS:3260"
    for setting in authentication=0 generate_node_acls=1 demo_mode_write_protect=0; do
        echo "${setting#*=}" >"$group/attrib/${setting%=*}"
    done
    echo 1 >$group/enable
    iscsistart -i iqn.2026-01.test:guest -t $name -g 1 -a $TARGET_ADDRESS -P 'node.conn[0].timeo.noop_out_interval=0' >/dev/null
    wait_until test -b /dev/sda
    chmod 666 /dev/sda
}

# user_load NAME UID FILE [FIO OPTION...]: `load`, by that user in the cgroup NAME.
user_load() { as "$2" "$1" "${FIO[@]}" --name="$1" --filename="$3" --invalidate=0 "${@:4}" >"$OUT/$1.json"; }

# QEMU's own client of the rig's NFS server. Its cgroup is that of a libvirt guest.
# qemu_load NAME FILE [OPTION OF qemu-img bench...]
qemu_load() {
    as 64055 "machine.slice/machine-qemu\\x2d1\\x2d$1.scope" \
        qemu-img bench -f raw -t none -s 4096 "${@:3}" "nfs://$TARGET_ADDRESS/srv/export/$2" >"$OUT/$1.qemu"
}
