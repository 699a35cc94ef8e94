# Untried: this manifest has never been applied to a cluster.
# It expects the image of packaging/container/Containerfile, and a secret with the configuration and the token:
#   kubectl -n inquest create secret generic inquest --from-file=inquest.toml --from-file=token
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: inquest-agent
  namespace: inquest
spec:
  selector:
    matchLabels: {app: inquest-agent}
  template:
    metadata:
      labels: {app: inquest-agent}
    spec:
      # The agent watches the node's interfaces, and names the node's processes.
      hostNetwork: true
      hostPID: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      tolerations: [{operator: Exists}]
      containers:
        - name: agent
          image: inquest:latest
          imagePullPolicy: IfNotPresent
          args: [agent, --host, $(NODE_NAME), --cgroup, /host/cgroup]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext:
            readOnlyRootFilesystem: true
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              # SYS_ADMIN is needed only to time NFS.
              add: [BPF, PERFMON, NET_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYS_ADMIN]
          resources:
            requests: {cpu: 20m, memory: 128Mi}
          volumeMounts:
            - {name: configuration, mountPath: /etc/inquest, readOnly: true}
            - {name: history, mountPath: /var/lib/inquest}
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: users, mountPath: /etc/passwd, readOnly: true}
      volumes:
        - {name: configuration, secret: {secretName: inquest, defaultMode: 0400}}
        - {name: history, hostPath: {path: /var/lib/inquest, type: DirectoryOrCreate}}
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: pods, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: users, hostPath: {path: /etc/passwd, type: File}}
