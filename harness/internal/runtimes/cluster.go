package runtimes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/containers"
	"pq5g/harness/internal/engine"
	"pq5g/harness/internal/registry"
	"pq5g/internal/clock"
	"pq5g/internal/fault"
	"pq5g/internal/kube"
	"pq5g/internal/release"
)

// contextVariable names the kubeconfig's context of a cluster to use, in place of one made with kind.
const contextVariable = "PQ5G_CONTEXT"

// cluster holds a lab in pods.
type cluster struct{}

// loadsImages reports whether the cluster is kind's, and so gets its images from the local engine. Any other pulls them.
func loadsImages() bool {
	name := os.Getenv(contextVariable)
	return name == "" || strings.HasPrefix(name, kindContext)
}

func (cluster) Prepare(ctx context.Context, progress io.Writer) error {
	if loadsImages() {
		_, err := engine.Current().OwnImage(ctx, progress)
		return err
	} else if os.Getenv(release.ImageVariable) == "" {
		return fault.BadInputf("the cluster must pull pq5g's image: run pq5g setup --runtime compose, push %s, and give its name in %s", release.Image, release.ImageVariable)
	}
	return nil
}

func (cluster) Check(ctx context.Context, network blueprint.Network, kernelSCTP bool) (Images, error) {
	if name := os.Getenv(contextVariable); name != "" {
		if _, err := kube.Connect(kube.Options{Context: name}); err != nil {
			return Images{}, fmt.Errorf("%s: %w", contextVariable, err)
		}
	}
	if loadsImages() && network.Uplink != nil {
		return Images{}, fault.BadInputf("in a cluster of kind an uplink would end in the node's container, and not at this host: use --runtime compose")
	} else if loadsImages() {
		return project{}.Check(ctx, network, kernelSCTP)
	}
	return Images{}, nil
}

func (cluster) start(ctx context.Context, l Lab) (*Instance, error) {
	lab := containers.Lab{Name: uniqueName(l.Name), Network: l.Network, Image: os.Getenv(release.ImageVariable)}
	made := registry.Containers{Kubeconfig: os.Getenv("KUBECONFIG"), Context: os.Getenv(contextVariable), Namespace: lab.Name}
	if path, err := filepath.Abs(made.Kubeconfig); err == nil && len(filepath.SplitList(made.Kubeconfig)) == 1 {
		made.Kubeconfig = path
	}
	if made.Context == "" {
		made = registry.Containers{Engine: engine.Current(), Kind: lab.Name, Kubeconfig: filepath.Join(filepath.Dir(l.Files), "kubeconfig")}
	}
	log, err := os.Create(l.Log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if err := l.Remember(made); err != nil {
		return nil, err
	}
	if loadsImages() {
		if lab.Image, err = readyKind(ctx, made, l.Network.Images(), l.Progress); err != nil {
			return nil, err
		}
	}
	client, err := connect(made)
	if err != nil {
		return nil, err
	}
	if err := create(ctx, client, lab.Kubernetes()); err != nil {
		return nil, err
	}
	images, err := awaitPods(ctx, client, lab.Name)
	if err != nil {
		return nil, err
	}
	i := attach(client, kube.Container{Namespace: lab.Name, Pod: containers.Hub}, l.Log)
	i.network, i.Images = l.Network, images
	return i, nil
}

func connect(c registry.Containers) (*kube.Client, error) {
	if len(filepath.SplitList(c.Kubeconfig)) > 1 { // which only the variable can say
		c.Kubeconfig = ""
	}
	return kube.Connect(kube.Options{Kubeconfig: c.Kubeconfig, Context: c.Context})
}

func create(ctx context.Context, client *kube.Client, o containers.Objects) error {
	name := o.Namespace.Name
	if _, err := client.Namespaces().Create(ctx, &o.Namespace); err != nil {
		return err
	}
	_, accountErr := client.ServiceAccounts(name).Create(ctx, &o.Account)
	_, claimErr := client.Claims(name).Create(ctx, &o.Claim)
	err := errors.Join(accountErr, claimErr)
	for i := 0; i < len(o.Pods) && err == nil; i++ {
		_, err = client.Pods(name).Create(ctx, &o.Pods[i])
	}
	return err
}

// awaitPods returns the IDs of the pods' images once all run, and otherwise why the first that does not is stuck.
func awaitPods(ctx context.Context, client *kube.Client, namespace string) (map[string]string, error) {
	for deadline := time.Now().Add(8 * time.Minute); ; {
		pods, err := client.Pods(namespace).List(ctx, "")
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		images, waiting := map[string]string{}, ""
		for _, pod := range pods {
			reason, final := podTrouble(pod)
			if final {
				return nil, fmt.Errorf("the pod %s cannot run: %s", pod.Name, reason)
			} else if reason != "" && (waiting == "" || pod.Name == containers.Hub) { // for which the others wait
				waiting = pod.Name + ": " + reason
			}
			for _, c := range pod.Spec.Containers {
				if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == c.Name }); i >= 0 {
					images[c.Image] = pod.Status.ContainerStatuses[i].ImageID
				}
			}
		}
		if waiting == "" {
			return images, nil
		} else if time.Now().After(deadline) {
			return nil, fmt.Errorf("the pods did not start in time; the lab needs a default StorageClass, and room for all on one node: %s", waiting)
		}
		if err := clock.Pause(ctx, 500*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// podTrouble says why a pod does not run yet, and whether waiting is of no use.
func podTrouble(pod corev1.Pod) (reason string, final bool) {
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
		return pod.Status.Message, true
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := s.State.Terminated; ended != nil && (ended.ExitCode != 0 || pod.Status.Phase != corev1.PodPending && pod.Status.Phase != corev1.PodRunning) {
			return fmt.Sprintf("%s ended with exit code %d: %s", s.Name, ended.ExitCode, strings.TrimSpace(ended.Message)), true
		} else if w := s.State.Waiting; w != nil {
			reason = strings.TrimSuffix(w.Reason+": "+w.Message, ": ")
			if kube.Stuck(w.Reason) {
				return reason, true
			}
		}
	}
	if reason != "" || pod.Status.Phase == corev1.PodRunning {
		return reason, false
	}
	for _, c := range pod.Status.Conditions {
		if c.Status == corev1.ConditionFalse {
			reason = cmp.Or(reason, c.Message)
		}
	}
	return cmp.Or(reason, "pending"), false
}

func attach(client *kube.Client, hub kube.Container, logPath string) *Instance {
	fromHub, stdout := io.Pipe()
	stdin, toHub := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		var printed strings.Builder
		_, err := client.Exec(ctx, hub, []string{blueprint.Binary, "agent", "--attach"}, kube.Streams{Stdin: stdin, Stdout: stdout, Stderr: &printed})
		if err != nil && ctx.Err() == nil {
			_ = os.WriteFile(logPath, []byte(printed.String()+err.Error()+"\n"), 0o644)
		}
		_, _ = stdout.Close(), stdin.Close()
	}()
	return &Instance{conn: pipes{fromHub, toHub}, end: func() { cancel(); <-ended }}
}

// clearCluster waits for a namespace to go, so that the next run of a study has the machine to itself.
func clearCluster(ctx context.Context, c registry.Containers) error {
	if c.Kind != "" {
		return deleteKind(c)
	}
	client, err := connect(c)
	if err == nil {
		err = client.Namespaces().Delete(ctx, c.Namespace)
	}
	for ; err == nil; time.Sleep(500 * time.Millisecond) {
		_, err = client.Namespaces().Get(ctx, c.Namespace)
	}
	if kube.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("removing the namespace %s: %w", c.Namespace, err)
}
