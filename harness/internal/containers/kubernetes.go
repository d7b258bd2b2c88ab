package containers

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// Objects is a lab in a namespace of its own.
type Objects struct {
	Namespace corev1.Namespace
	Account   corev1.ServiceAccount
	Claim     corev1.PersistentVolumeClaim
	// Pods begins with the hub's.
	Pods []corev1.Pod
}

const (
	shared    = "lab" // names the account, the claim and its volume
	nodeLabel = "app.kubernetes.io/component"
)

// Kubernetes returns a pod for each node. All run on the hub's machine, since captures are merged by time, the back
// ends are chosen for one kernel, and a veth pair joins no two.
func (l Lab) Kubernetes() Objects {
	o := Objects{
		Namespace: corev1.Namespace{TypeMeta: kind("Namespace"), ObjectMeta: metav1.ObjectMeta{
			Name: l.Name, Labels: map[string]string{"app.kubernetes.io/managed-by": "pq5g", "pod-security.kubernetes.io/enforce": "privileged"},
		}},
		// The default account is not there yet when a namespace has just been made.
		Account: corev1.ServiceAccount{TypeMeta: kind("ServiceAccount"), ObjectMeta: l.meta(shared), AutomountServiceAccountToken: new(false)},
		Claim: corev1.PersistentVolumeClaim{TypeMeta: kind("PersistentVolumeClaim"), ObjectMeta: l.meta(shared), Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("5Gi")}},
		}},
	}
	for _, c := range l.containers() {
		if c.name == c.node {
			o.Pods = append(o.Pods, l.pod(c))
		}
		spec := &o.Pods[len(o.Pods)-1].Spec
		if spec.Containers = append(spec.Containers, l.podContainer(c)); c.name != c.node {
			spec.InitContainers = []corev1.Container{{
				Name: installer, Image: l.Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: installCommand(),
				SecurityContext: securityContext(container{}), VolumeMounts: mounts(c.volumes()[:1]),
			}}
		}
	}
	return o
}

func kind(name string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: name} }

func (l Lab) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Namespace: l.Name, Labels: map[string]string{"app.kubernetes.io/name": "pq5g", nodeLabel: name}}
}

func (l Lab) pod(c container) corev1.Pod {
	spec := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, ServiceAccountName: shared, EnableServiceLinks: new(false), DNSPolicy: corev1.DNSDefault,
		SecurityContext:               &corev1.PodSecurityContext{SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"}}, // as they share the hub's socket
		TerminationGracePeriodSeconds: new(int64(l.grace().Seconds())),
		Volumes: []corev1.Volume{{Name: shared, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: shared},
		}}},
	}
	if c.tun {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "tun", VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: tunDevice, Type: new(corev1.HostPathCharDev)},
		}})
	}
	if c.name == Hub {
		spec.HostNetwork = l.Network.Uplink != nil
	} else {
		spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{nodeLabel: Hub}}, TopologyKey: corev1.LabelHostname,
		}}}}
	}
	return corev1.Pod{TypeMeta: kind("Pod"), ObjectMeta: l.meta(c.name), Spec: spec}
}

func (l Lab) podContainer(c container) corev1.Container {
	made := corev1.Container{
		Name: c.name, Image: c.image, ImagePullPolicy: corev1.PullIfNotPresent, Command: c.command,
		SecurityContext: securityContext(c), VolumeMounts: mounts(c.volumes()),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: c.healthCheck()}},
			PeriodSeconds: int32(l.checkEvery().Seconds()), TimeoutSeconds: 30,
		},
	}
	if c.tun {
		made.VolumeMounts = append(made.VolumeMounts, corev1.VolumeMount{Name: "tun", MountPath: tunDevice})
	}
	if c.name == Hub && l.standsAlone() {
		made.VolumeMounts = append(made.VolumeMounts, mounts([]volume{{name: "out", path: OutDir}})...)
	}
	for _, name := range slices.Sorted(maps.Keys(c.environment)) {
		made.Env = append(made.Env, corev1.EnvVar{Name: name, Value: literal(c.environment[name])})
	}
	return made
}

func securityContext(c container) *corev1.SecurityContext {
	s := &corev1.SecurityContext{RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
	for _, name := range c.capabilities {
		s.Capabilities.Add = append(s.Capabilities.Add, corev1.Capability(name))
	}
	if c.mounts() {
		s.AppArmorProfile = &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined}
	} else {
		s.AllowPrivilegeEscalation = new(false)
	}
	return s
}

func mounts(volumes []volume) (all []corev1.VolumeMount) {
	for _, v := range volumes {
		all = append(all, corev1.VolumeMount{Name: shared, SubPath: v.name, MountPath: v.path, ReadOnly: v.readOnly})
	}
	return all
}

// YAML returns the objects for kubectl apply.
func (o Objects) YAML() ([]byte, error) {
	var (
		documents [][]byte
		errs      []error
	)
	add := func(document []byte, err error) { documents, errs = append(documents, document), append(errs, err) }
	add(yaml.Marshal(o.Namespace))
	add(yaml.Marshal(o.Account))
	add(yaml.Marshal(o.Claim))
	for _, pod := range o.Pods {
		add(yaml.Marshal(pod))
	}
	return bytes.Join(documents, []byte("---\n")), errors.Join(errs...)
}
