package harness

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"pq5g/harness/internal/host"
	"pq5g/harness/internal/spec"
	"pq5g/internal/document"
	"pq5g/validator"
)

// namespaces remembers what was found in each, so that all conditions of a study have the same functions.
type namespaces map[validator.DiscoverOptions]*document.Discovery

// resolve looks up the functions of a core that is given by its Kubernetes namespace.
func (n namespaces) resolve(ctx context.Context, core *spec.Running) error {
	k := core.Kubernetes
	if k.Namespace == "" {
		return nil
	}
	where := validator.DiscoverOptions{Namespace: k.Namespace, Kubeconfig: k.Kubeconfig, Context: k.Context, Passive: k.Kubeconfig != ""}
	if where.Kubeconfig == "" {
		where.Kubeconfig = callersKubeconfig()
	}
	if n[where] == nil {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
		defer cancel()
		found, err := validator.Discover(ctx, where)
		if err != nil {
			return fmt.Errorf("core.kubernetes: %w", err)
		}
		n[where] = found
	}
	found, err := functionsIn(n[where], k.ServerName)
	if err != nil {
		return err
	}
	return core.SetFound(found)
}

// callersKubeconfig is the default file of the user who typed sudo, or "" for that of this process.
func callersKubeconfig() string {
	uid := host.Caller().UID
	if os.Getenv("KUBECONFIG") != "" || uid == os.Getuid() {
		return ""
	}
	caller, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return ""
	}
	return filepath.Join(caller.HomeDir, ".kube", "config")
}

// functionsIn has an endpoint for each SBI port of a function's Service: at its cluster IP or, without one, at its first pod.
// Another pod gets one too where it spoke no TLS, since the Service's address may never lead there.
func functionsIn(d *document.Discovery, namePattern string) (found []spec.Endpoint, err error) {
	count := map[string]int{}
	add := func(role string, address spec.Address, serverName string) {
		e := spec.Endpoint{Name: role, Address: address, ServerName: serverName}
		if slices.ContainsFunc(found, func(f spec.Endpoint) bool {
			return f.Address == address && (serverName == "" || f.ServerName == serverName)
		}) {
			return
		}
		if count[role]++; count[role] > 1 {
			e.Name += "-" + strconv.Itoa(count[role])
		}
		found = append(found, e)
	}
	behind := map[string][]spec.Address{} // by a certificate's name
	for _, s := range d.Services {
		if s.NFType == "" {
			continue
		}
		role, name := strings.ToLower(s.NFType), s.ServerName(namePattern)
		front := sbiAt(s.ClusterIP, s.Ports, false)
		if i := slices.IndexFunc(s.Endpoints, func(e document.ServiceEndpoint) bool { return e.Ready }); s.Headless && i >= 0 {
			front = sbiAt(s.Endpoints[i].Address, s.Endpoints[i].Ports, false)
		} else if s.Headless {
			return nil, fmt.Errorf("core.kubernetes: the Service %s has no pod that is ready", s.Name)
		}
		var pods, faulty []spec.Address
		for _, pod := range s.Endpoints {
			pods, faulty = append(pods, sbiAt(pod.Address, pod.Ports, false)...), append(faulty, sbiAt(pod.Address, pod.Ports, true)...)
		}
		if pods != nil && slices.Equal(pods, behind[name]) { // such as a headless twin
			continue
		} else if front != nil {
			behind[name] = pods
		}
		for _, address := range front {
			add(role, address, name)
		}
		for _, address := range faulty {
			add(role, address, "")
		}
	}
	if found == nil {
		return nil, fmt.Errorf("core.kubernetes: no function has an SBI among the %d Services of the namespace %s: see pq5g discover", len(d.Services), d.Namespace)
	}
	return found, nil
}

func sbiAt(host string, ports []document.ServicePort, onlyWithoutTLS bool) (all []spec.Address) {
	for _, port := range ports {
		if port.Target && (!onlyWithoutTLS || port.Speaks != document.SpeaksTLS) {
			all = append(all, spec.Address(fmt.Sprintf("%s:%d", host, port.Number)))
		}
	}
	return all
}
