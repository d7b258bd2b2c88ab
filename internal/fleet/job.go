package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"pq5g/internal/clock"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/kube"
)

const (
	// MaxShards bounds the streams that a launcher holds.
	MaxShards = 256

	container = "shard"
	jobLabel  = "pq5g/load"
	poll      = 300 * time.Millisecond
)

// Options says where the pods run.
type Options struct {
	kube.Options
	// Namespace is by default the context's.
	Namespace string
	Image     string
	// CPU is what each pod requests, or empty.
	CPU          string
	NodeSelector map[string]string
	// RawSockets runs the pods as root with CAP_NET_RAW. Without it they meet the Pod Security Standard "restricted".
	RawSockets   bool
	StartTimeout time.Duration
	Progress     io.Writer
}

type job struct {
	Options
	cluster         *kube.Client
	namespace, name string
	shards          int
}

func createJob(ctx context.Context, o Options, shards int) (_ *job, err error) {
	j := &job{Options: o, name: "pq5g-load-" + strings.ToLower(rand.Text()[:8]), shards: shards}
	requests := corev1.ResourceList{}
	if o.CPU != "" {
		cpu, err := resource.ParseQuantity(o.CPU)
		if err != nil || cpu.Sign() <= 0 {
			return nil, fault.BadInputf("--shard-cpu is %q: want a number of CPUs, as 2 or 500m", o.CPU)
		}
		requests[corev1.ResourceCPU] = cpu
	}
	if j.cluster, err = kube.Connect(o.Options); err != nil {
		return nil, err
	}
	j.namespace = cmp.Or(o.Namespace, j.cluster.Namespace())
	if err := kube.CheckNamespace(j.namespace); err != nil {
		return nil, err
	}
	if _, err := j.cluster.Jobs(j.namespace).Create(ctx, j.manifest(requests)); err != nil {
		return nil, err
	}
	fmt.Fprintf(o.Progress, "waiting for the %d pods of the Job %s/%s\n", shards, j.namespace, j.name)
	return j, nil
}

func (j *job) manifest(requests corev1.ResourceList) *batchv1.Job {
	const nobody, keepSeconds = 65532, 600
	security := &corev1.SecurityContext{
		RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	if j.RawSockets { // Kubernetes gives no other user the capabilities that it adds
		security.RunAsNonRoot, security.RunAsUser, security.Capabilities.Add = new(false), new(int64(0)), []corev1.Capability{"NET_RAW"}
	}
	own := map[string]string{jobLabel: j.name}
	pod := corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, NodeSelector: j.NodeSelector,
		AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: own},
		}},
		Volumes: []corev1.Volume{{Name: "task", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}}},
		Containers: []corev1.Container{{
			Name: container, Image: j.Image, Command: []string{"pq5g", "shard", "--patience", (j.StartTimeout + 2*silence).String()},
			Stdin: true, StdinOnce: true, SecurityContext: security, Resources: corev1.ResourceRequirements{Requests: requests},
			WorkingDir: "/task", VolumeMounts: []corev1.VolumeMount{{Name: "task", MountPath: "/task"}},
		}},
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: j.name, Labels: own},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(j.shards)), Parallelism: new(int32(j.shards)),
			// A shard that fails is not run again, and does not end the others. The time to live tidies up after a launcher that was killed.
			BackoffLimitPerIndex: new(int32(0)), TTLSecondsAfterFinished: new(int32(keepSeconds)),
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own}, Spec: pod},
		},
	}
}

func (j *job) remove(ctx context.Context) error {
	return j.cluster.Jobs(j.namespace).Delete(context.WithoutCancel(ctx), j.name)
}

func (j *job) attach(pod string) attach {
	return func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
		return j.cluster.Attach(ctx, kube.Container{Namespace: j.namespace, Pod: pod, Name: container}, kube.Streams{Stdin: stdin, Stdout: stdout})
	}
}

// awaitPods returns once all run at the same time.
func (j *job) awaitPods(ctx context.Context) ([]document.Shard, error) {
	for deadline := time.Now().Add(j.StartTimeout); ; {
		pods, err := j.cluster.Pods(j.namespace).List(ctx, jobLabel+"="+j.name)
		if err != nil {
			return nil, err
		}
		shards, running, holdUp := make([]document.Shard, j.shards), 0, ""
		for _, pod := range pods {
			index, err := strconv.Atoi(pod.Annotations[batchv1.JobCompletionIndexAnnotation])
			if err != nil || index < 0 || index >= j.shards || shards[index].Pod != "" {
				continue
			}
			switch c := statusOf(&pod); {
			case c.State.Running != nil:
				shards[index] = document.Shard{Index: index, Pod: pod.Name, Node: pod.Spec.NodeName, Address: pod.Status.PodIP, ImageID: c.ImageID}
				running++
			case hopeless(&pod):
				return nil, fmt.Errorf("shard %d did not start, so no load was sent: %s%s", index, state(&pod), j.lastWords(ctx, pod.Name))
			default:
				holdUp = pod.Name + ": " + state(&pod)
			}
		}
		if running == j.shards {
			return shards, nil
		}
		if len(pods) < j.shards {
			if refusal := j.refusal(ctx); refusal != "" {
				return nil, fmt.Errorf("the cluster refuses the Job's pods, so no load was sent: %s", refusal)
			}
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("only %d of %d shards started within %s, so no load was sent: %s", running, j.shards, j.StartTimeout, cmp.Or(holdUp, "the Job has too few pods"))
		}
		if err := clock.Pause(ctx, poll); err != nil {
			return nil, err
		}
	}
}

// refusal is why admission or a quota does not let the Job make a pod, or empty.
func (j *job) refusal(ctx context.Context) string {
	events, _ := j.cluster.Events(j.namespace).Where("involvedObject.name="+j.name+",reason=FailedCreate").List(ctx, "") // a role may lack them
	for _, event := range events {
		if strings.Contains(event.Message, "forbidden") && !strings.Contains(event.Message, "serviceaccount") { // a new namespace soon has one
			return event.Message
		}
	}
	return ""
}

func statusOf(pod *corev1.Pod) corev1.ContainerStatus {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == container {
			return c
		}
	}
	return corev1.ContainerStatus{}
}

func hopeless(pod *corev1.Pod) bool {
	s := statusOf(pod).State
	return pod.Status.Phase == corev1.PodFailed || s.Terminated != nil || s.Waiting != nil && kube.Stuck(s.Waiting.Reason)
}

// state says in the cluster's words why a pod does not run.
func state(pod *corev1.Pod) string {
	words := []string{string(pod.Status.Phase), pod.Status.Reason, pod.Status.Message}
	switch s := statusOf(pod).State; {
	case s.Terminated != nil:
		words = []string{s.Terminated.Reason, fmt.Sprint("exit code ", s.Terminated.ExitCode), s.Terminated.Message, pod.Status.Message}
	case s.Waiting != nil:
		words = []string{s.Waiting.Reason, s.Waiting.Message}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			words = append(words, c.Message)
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), ", ")
}

// lastWords is the start of what a pod that never got a task has logged, to add to an error.
func (j *job) lastWords(ctx context.Context, pod string) string {
	log, err := j.cluster.Logs(ctx, kube.Container{Namespace: j.namespace, Pod: pod, Name: container}, false)
	if err != nil {
		return ""
	}
	defer log.Close()
	text, _ := io.ReadAll(io.LimitReader(log, 500))
	return strings.TrimRight("\n"+string(text), "\n")
}

// fate is what became of a lost shard's pod, to add to an error. The kubelet takes a moment to tell.
func (j *job) fate(ctx context.Context, name string) string {
	for range 10 {
		pod, err := j.cluster.Pods(j.namespace).Get(ctx, name)
		switch {
		case kube.IsNotFound(err) || err == nil && pod.DeletionTimestamp != nil:
			return "; its pod was deleted"
		case err != nil:
			return ""
		case hopeless(pod):
			return "; its pod: " + state(pod)
		}
		time.Sleep(poll)
	}
	return ""
}
