# shellcheck shell=bash
# Debian's Slurm in the guest: clusters of one node each, which may share it.

# start_cluster NAME PORT
start_cluster() {
    local directory=/tmp/slurm/$1
    mkdir -p "$directory"/{state,spool} /sys/fs/cgroup/system.slice
    echo '+cpuset +cpu +memory' | tee /sys/fs/cgroup/{,system.slice/}cgroup.subtree_control >/dev/null
    printf 'CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n' >"$directory/cgroup.conf"
    cat >"$directory/slurm.conf" <<END
ClusterName=$1
SlurmctldHost=$HOSTNAME(127.0.0.1)
SlurmctldPort=$2
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket=/tmp/munge/socket
StateSaveLocation=$directory/state
SlurmdSpoolDir=$directory/spool
SlurmctldPidFile=$directory/slurmctld.pid
SlurmdPidFile=$directory/slurmd.pid
ProctrackType=proctrack/cgroup
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
MessageTimeout=100
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=$1-node NodeHostname=$HOSTNAME NodeAddr=127.0.0.1 Port=$(($2 + 1)) CPUs=8
PartitionName=all Nodes=ALL Default=YES
END
    if [[ ! -d /tmp/munge ]]; then
        mkdir /tmp/munge
        (umask 077 && head -c 64 /dev/urandom >/tmp/munge/key)
        munged --force --socket /tmp/munge/socket --key-file /tmp/munge/key --pid-file /tmp/munge/pid \
            --log-file "$OUT/munged.log" --seed-file /tmp/munge/seed
    fi
    SLURM_CONF=$directory/slurm.conf slurmctld -L "$OUT/slurmctld-$1.log"
    SLURM_CONF=$directory/slurm.conf as 0 "system.slice/slurmd-$1.service" slurmd -N "$1-node" -L "$OUT/slurmd-$1.log"
}

# submit CLUSTER UID SBATCH_OPTION...
submit() { SLURM_CONF=/tmp/slurm/$1/slurm.conf as "$2" login.scope sbatch --quiet --chdir /tmp -o /dev/null "${@:3}"; }

# has_no_jobs CLUSTER
has_no_jobs() { [[ -z $(SLURM_CONF=/tmp/slurm/$1/slurm.conf squeue --noheader) ]]; }

stop_clusters() {
    local file
    for file in /tmp/slurm/*/slurm*.pid /tmp/munge/pid; do kill "$(<"$file")"; done
}
