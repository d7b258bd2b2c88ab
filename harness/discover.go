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
func (n namespaces) resolve(k *spec.Kubernetes) error {
	if k.Namespace == "" {
		return nil
	}
	where := validator.DiscoverOptions{Namespace: k.Namespace, Kubeconfig: k.Kubeconfig, Context: k.Context}
	if where.Kubeconfig == "" {
		where.Kubeconfig = callersKubeconfig()
	}
	if n[where] == nil {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		found, err := validator.Discover(ctx, where)
		if err != nil {
			return fmt.Errorf("core.kubernetes: %w", err)
		}
		n[where] = found
	}
	var err error
	k.Found, err = functionsIn(n[where], k.ServerName)
	return err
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
func functionsIn(d *document.Discovery, namePattern string) (found []spec.Endpoint, err error) {
	count := map[string]int{}
	for _, s := range d.Services {
		address, ports := s.ClusterIP, s.Ports
		if i := slices.IndexFunc(s.Endpoints, func(e document.ServiceEndpoint) bool { return e.Ready }); s.Headless && i >= 0 {
			address, ports = s.Endpoints[i].Address, s.Endpoints[i].Ports
		} else if s.Headless && s.NFType != "" {
			return nil, fmt.Errorf("core.kubernetes: the Service %s has no pod that is ready", s.Name)
		}
		for _, port := range ports {
			if !port.Target || s.NFType == "" {
				continue
			}
			role := strings.ToLower(s.NFType)
			e := spec.Endpoint{Name: role, Address: spec.Address(fmt.Sprintf("%s:%d", address, port.Number)), ServerName: s.FQDN}
			if count[role]++; count[role] > 1 {
				e.Name += "-" + strconv.Itoa(count[role])
			}
			if namePattern != "" {
				e.ServerName = strings.NewReplacer("{service}", s.Name, "{namespace}", s.Namespace, "{nf}", role).Replace(namePattern)
			}
			found = append(found, e)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("core.kubernetes: no function has an SBI among the %d Services of the namespace %s: see pq5g discover", len(d.Services), d.Namespace)
	}
	return found, spec.CheckFound(found)
}
