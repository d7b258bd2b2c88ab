package validator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/kube"
	"pq5g/validator/internal/client"
	"pq5g/validator/internal/discover"
)

// The defaults of DiscoverOptions.
const (
	DefaultClusterDomain = "cluster.local"
	DefaultPortTimeout   = 3 * time.Second
)

// DiscoverOptions names a Kubernetes namespace, and says how to reach it. Each is optional.
type DiscoverOptions struct {
	// Kubeconfig is by default $KUBECONFIG or ~/.kube/config, and else the service account of the pod that this is.
	Kubeconfig, Context string
	// Passive refuses a kubeconfig that would run a program or send a token file. It is for one that someone else may have chosen.
	Passive bool
	// Namespace is by default the context's, or the pod's.
	Namespace string
	// Selector is a label selector for Services.
	Selector      string
	ClusterDomain string
	// All tries the ports of Services that are no network function too.
	All bool
	// PortForward reaches pods through the API server. Without it their addresses must be reachable from here.
	PortForward bool
	// ListOnly tries no port.
	ListOnly bool
	// Timeout bounds each try of a port.
	Timeout time.Duration
}

// Discover lists a namespace's Services with the pods behind them, and tries their TCP ports for TLS. Beside an error
// the document, unless it is nil, holds what was found.
func Discover(ctx context.Context, o DiscoverOptions) (*document.Discovery, error) {
	found, err := o.discover(ctx, "")
	return found.doc, err
}

// ValidateNamespace validates each port of a namespace that Discover marks as a target. Each is asked for its Service's
// FQDN, or for o.ServerName with {service}, {namespace} and {nf} filled in. The document is nil if nothing was validated.
func ValidateNamespace(ctx context.Context, where DiscoverOptions, o ValidateOptions) (*document.Validation, error) {
	pattern := o.ServerName
	if o.ServerName = ""; pattern != "" && !client.ValidHost((&document.Service{Name: "a", Namespace: "a"}).ServerName(pattern)) {
		return nil, fault.BadInputf("--server-name %q is no DNS name, with {service}, {namespace} and {nf} filled in", pattern)
	}
	v, err := o.prepare()
	switch {
	case err != nil:
		return nil, err
	case where.ListOnly:
		return nil, fault.BadInputf("a namespace cannot be validated without trying its ports")
	case where.PortForward && v.probes():
		return nil, fault.BadInputf("the suite probe cannot run with --port-forward, which hides how a server ends a connection")
	}
	found, incomplete := where.discover(ctx, pattern)
	if found.doc != nil {
		for _, name := range found.scanner.Unserved(found.doc) {
			incomplete = errors.Join(incomplete, fmt.Errorf("no pod of the Service %s was seen to be ready", name))
		}
		if gaps := found.doc.Incomplete; incomplete == nil && len(gaps) > 0 && (o.MinLevel != "" || o.MinGrade != "") {
			incomplete = fmt.Errorf("the gate is not passed without %s", gaps[0])
		}
	}
	if len(found.targets) == 0 {
		if incomplete == nil {
			incomplete = fmt.Errorf("nothing to validate among the %d Services of the namespace %s: see pq5g discover, and --all",
				len(found.doc.Services), found.doc.Namespace)
		}
		return nil, incomplete
	}
	var subjects []subject
	for _, t := range found.targets {
		subjects = append(subjects, v.subjectOf(t, found.scanner.Name(t.Service)))
	}
	doc, err := v.run(ctx, subjects)
	if doc.Discovery = found.doc; incomplete != nil {
		err = fault.Wrap(fault.CouldNotRun, errors.Join(err, incomplete))
	}
	return doc, err
}

func (v *validation) subjectOf(t discover.Target, name string) subject {
	s := subject{
		address: t.Address.String(), kind: t.Service.NFType,
		client: v.newClient(client.Target{Host: t.Address.Addr().String(), Port: t.Address.Port()}),
		place:  &document.Place{Namespace: t.Service.Namespace, Service: t.Service.Name, Endpoint: t.Endpoint != nil, ServerName: name},
	}
	if s.client.ServerName, s.client.Connect = name, t.Dial; t.Endpoint != nil {
		s.place.Pod = t.Endpoint.Pod
	} else {
		s.address = net.JoinHostPort(t.Service.FQDN, strconv.Itoa(int(t.Address.Port())))
	}
	return s
}

type discovered struct {
	doc     *document.Discovery
	scanner discover.Scanner
	targets []discover.Target
}

func (o DiscoverOptions) discover(ctx context.Context, namePattern string) (found discovered, err error) {
	if err := o.check(); err != nil {
		return found, err
	}
	cluster, err := kube.Connect(kube.Options{Kubeconfig: o.Kubeconfig, Context: o.Context, Passive: o.Passive})
	if err != nil {
		return found, err
	}
	query := discover.Query{
		Namespace: cmp.Or(o.Namespace, cluster.Namespace()), Selector: o.Selector, Domain: cmp.Or(o.ClusterDomain, DefaultClusterDomain),
	}
	var incomplete error
	if found.doc, incomplete = discover.List(ctx, cluster, query); found.doc == nil || o.ListOnly {
		return found, incomplete
	}
	found.scanner = discover.Scanner{
		All: o.All, Timeout: cmp.Or(o.Timeout, DefaultPortTimeout),
		Name: func(s *document.Service) string { return s.ServerName(namePattern) },
	}
	if o.PortForward {
		found.scanner.Through = cluster
	}
	found.targets, err = found.scanner.Scan(ctx, found.doc)
	if errors.Is(err, discover.ErrUnreachable) && !o.PortForward && !cluster.InCluster() {
		err = fmt.Errorf("%w\nA cluster's addresses are seldom reachable from outside it: add --port-forward, or run this in a pod", err)
	}
	return found, errors.Join(incomplete, err)
}

func (o DiscoverOptions) check() error {
	if _, err := labels.Parse(o.Selector); err != nil {
		return fault.BadInputf("--selector %q: %w", o.Selector, err)
	}
	switch {
	case o.ClusterDomain != "" && !client.ValidHost("svc."+o.ClusterDomain):
		return fault.BadInputf("--cluster-domain %q is no DNS name", o.ClusterDomain)
	case o.Timeout < 0:
		return fault.BadInputf("--timeout must be above zero")
	case o.Namespace != "":
		return kube.CheckNamespace(o.Namespace)
	}
	return nil
}
