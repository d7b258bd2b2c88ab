# PID 1 of a test cluster's namespaces, run in its folder. It ends when stdin closes, and the kernel then ends the rest.
set -eu
mount --make-rprivate /
mount -t proc proc /proc
mount -t tmpfs tmpfs etcd
hostname node
ip link set lo up
ip link add eth0 type veth peer name eth0-peer
ip address add "$NODE_IP/24" dev eth0
ip link set eth0 up
ip link set eth0-peer up

start() { "$@" >"logs/$1.log" 2>&1 </dev/null & }

if [ -n "$WITH_NODE" ]; then
	admission=
	ip route add "$SERVICES" dev eth0
	echo 1 >/proc/sys/net/ipv4/ip_forward
	for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done

	# The kubelet insists on these values, which belong to the whole host. It is shown files that have them already.
	for folder in fs kernel vm; do mount --bind -o ro /proc/sys/$folder /proc/sys/$folder; done
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		mask=$(mktemp -p /run)
		echo "${setting#*=}" >"$mask"
		mount --bind "$mask" "/proc/sys/${setting%=*}"
	done

	# Mounted again in the new cgroup namespace, each hierarchy has the cluster's own cgroup as its root.
	hierarchies=$(grep -E '^[^ ]+ /sys/fs/cgroup[^ ]* cgroup2? ' /proc/mounts)
	umount --recursive --lazy /sys
	mount -t sysfs -o ro sysfs /sys
	if ! grep -q ' /sys/fs/cgroup cgroup2 ' <<<"$hierarchies"; then mount -t tmpfs tmpfs /sys/fs/cgroup; fi
	while read -r _ path type options _; do
		mkdir -p "$path"
		mount -t "$type" -o "$(sed 's/,release_agent=[^,]*//' <<<"$options")" "$type" "$path"
	done <<<"$hierarchies"
	if [ -e /sys/fs/cgroup/cgroup.subtree_control ]; then # in version 2, a parent of pods can hold no process
		mkdir /sys/fs/cgroup/init
		echo $$ >/sys/fs/cgroup/init/cgroup.procs
		for controller in $(</sys/fs/cgroup/cgroup.controllers); do echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control; done
	fi
	mount --make-rshared /
	start containerd --config containerd.toml
else
	# With no node, a test plays the pods and the Services by listening on their addresses. Nothing makes service accounts.
	admission=ServiceAccount
	ip route add local "$SERVICES" dev lo
	ip route add local "$PODS" dev lo
fi

start etcd --data-dir etcd/data --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE_IP" --secure-port "$PORT" \
	--tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens.csv --authorization-mode RBAC \
	--service-account-issuer https://kubernetes.default.svc --service-account-key-file key.pem \
	--service-account-signing-key-file key.pem --service-cluster-ip-range "$SERVICES" --allow-privileged \
	--kubelet-preferred-address-types InternalIP --disable-admission-plugins "$admission" \
	--enable-priority-and-fairness=false --audit-policy-file audit.yaml --audit-log-path audit.log

read -r _ # the API server is ready, and the sandbox's image is loaded
start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 --root-ca-file cert.pem \
	--service-account-private-key-file key.pem --flex-volume-plugin-dir /var/lib/volume-plugins --pvclaimbinder-sync-period 2s
start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
start kubelet --kubeconfig kubeconfig --config kubelet.yaml --node-ip "$NODE_IP"
start kube-proxy --kubeconfig kubeconfig --cluster-cidr "$PODS" --oom-score-adj 0 --conntrack-max-per-core 0 \
	--conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
read -r _
