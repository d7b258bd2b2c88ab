package discover

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"pq5g/internal/document"
	"pq5g/internal/kube"
)

const concurrentPorts = 64

// Scanner tries ports.
type Scanner struct {
	// Through is the cluster whose API server forwards the connections, or nil to connect directly.
	Through *kube.Client
	// All includes the Services that are no network function.
	All bool
	// Name gives the name for SNI and verification.
	Name    func(*document.Service) string
	Timeout time.Duration
}

// Target is a port to validate.
type Target struct {
	Address netip.AddrPort
	Service *document.Service
	// Endpoint is nil for the Service's own address.
	Endpoint *document.ServiceEndpoint
	Dial     Dial
	port     *document.ServicePort
}

// ErrUnreachable says that there were ports to try, and no connection to any.
var ErrUnreachable = errors.New("no address of the namespace could be reached")

// Scan fills in what each TCP port speaks, and returns those to validate. An address that is behind several Services is
// tried and returned once.
func (s Scanner) Scan(ctx context.Context, doc *document.Discovery) ([]Target, error) {
	if doc.Via = "direct"; s.Through != nil {
		doc.Via = "port-forward"
	}
	var byService [][]Target
	for i := range doc.Services {
		if service := &doc.Services[i]; s.Covers(service) {
			byService = append(byService, s.portsOf(service))
		}
	}
	if err := s.tryAll(ctx, slices.Concat(byService...)); err != nil {
		return nil, err
	}
	var targets []Target
	taken := map[netip.AddrPort]bool{}
	for _, ports := range byService {
		choose(ports)
		for _, t := range ports {
			if t.port.Target && !taken[t.Address] {
				targets, taken[t.Address] = append(targets, t), true
			}
		}
	}
	return targets, nil
}

// Covers reports whether a Service's ports are tried. An ExternalName leads out of the namespace, and is not followed.
func (s Scanner) Covers(service *document.Service) bool {
	return (s.All || service.NFType != "") && service.ExternalName == ""
}

func (s Scanner) portsOf(service *document.Service) (all []Target) {
	add := func(host string, e *document.ServiceEndpoint, ports []document.ServicePort) {
		addr, err := netip.ParseAddr(host)
		for i, p := range ports {
			if err == nil && isTCP(p) {
				t := Target{Address: netip.AddrPortFrom(addr, uint16(p.Number)), Service: service, Endpoint: e, port: &ports[i]}
				t.Dial = s.dialer(t)
				all = append(all, t)
			}
		}
	}
	if s.Through == nil { // which reaches only pods
		add(service.ClusterIP, nil, service.Ports)
	}
	for i, e := range service.Endpoints {
		add(e.Address, &service.Endpoints[i], e.Ports)
	}
	return all
}

func (s Scanner) dialer(t Target) Dial {
	return func(ctx context.Context) (net.Conn, error) {
		switch {
		case s.Through == nil:
			return (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", t.Address.String())
		case t.Endpoint.Pod == "":
			return nil, errors.New("it is no pod of the namespace, so port-forward cannot reach it")
		}
		return s.Through.Forward(ctx, t.Service.Namespace, t.Endpoint.Pod, net.TCPAddrFromAddrPort(t.Address))
	}
}

func (s Scanner) tryAll(ctx context.Context, all []Target) error {
	byAddress := map[netip.AddrPort][]Target{}
	for _, t := range all {
		byAddress[t.Address] = append(byAddress[t.Address], t)
	}
	var reached atomic.Bool
	var group errgroup.Group
	group.SetLimit(concurrentPorts)
	for _, same := range byAddress {
		group.Go(func() error {
			speaks, err := try(ctx, same[0].Dial, s.Name(same[0].Service), s.Timeout)
			if !errors.Is(err, errUnreached) {
				reached.Store(true)
			}
			for _, t := range same {
				if err != nil {
					t.port.Error = err.Error()
				} else {
					t.port.Speaks, t.port.TLS = speaks, new(speaks == document.SpeaksTLS)
				}
			}
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil || len(all) == 0 || reached.Load() {
		return err
	}
	return fmt.Errorf("%w; %s: %s", ErrUnreachable, all[0].Service.Name, all[0].port.Error)
}

// choose marks the targets among the ports of one Service and its endpoints. It leaves out only what is known not to
// matter, so that a function or a replica that is down, or has no TLS, fails the validation.
func choose(ports []Target) {
	isSBI := func(t Target) bool { return t.port.Speaks == document.SpeaksTLS || t.port.Speaks == document.SpeaksH2C }
	sbiNames, hasSBI := map[string]bool{}, false
	for _, t := range ports {
		if isSBI(t) && !t.port.Unexposed {
			sbiNames[t.port.Name], hasSBI = true, hasSBI || t.port.Bearer != document.BearerManagement
		}
	}
	for _, t := range ports {
		switch p := t.port; {
		case isSBI(t):
			p.Target = true
		case p.Unexposed, p.Speaks == "" && t.Endpoint != nil && !t.Endpoint.Ready:
		case sbiNames[p.Name]:
			p.Target = true
		case p.Bearer == document.BearerSBI || p.Bearer == "":
			p.Target = p.Speaks == "" || !hasSBI
		}
	}
}

// Unserved names the Services that should have given a target, but have no pod at which to try it. What answers at
// the Service's own address may be a proxy.
func (s Scanner) Unserved(doc *document.Discovery) (names []string) {
	for i, service := range doc.Services {
		expected := slices.ContainsFunc(service.Ports, func(p document.ServicePort) bool {
			return isTCP(p) && (p.Bearer == document.BearerSBI || p.Bearer == "")
		})
		served := slices.ContainsFunc(service.Endpoints, func(e endpoint) bool {
			return e.Ready || slices.ContainsFunc(e.Ports, func(p document.ServicePort) bool { return p.Target })
		})
		if s.Covers(&doc.Services[i]) && expected && !served {
			names = append(names, service.Name)
		}
	}
	return names
}
