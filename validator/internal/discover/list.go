// Package discover finds a Kubernetes namespace's network functions, and which of their ports speak TLS.
package discover

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/kube"
)

// Query is what to list.
type Query struct {
	Namespace, Selector, Domain string
}

// List makes a constant number of calls a page, and tries no port. Beside an error the document may hold what was read.
func List(ctx context.Context, cluster *kube.Client, q Query) (*document.Discovery, error) {
	services, err := cluster.Services(q.Namespace).List(ctx, q.Selector)
	if kube.IsForbidden(err) {
		return nil, fmt.Errorf("%w\n%s", err, grant)
	} else if err != nil {
		return nil, err
	}
	doc := &document.Discovery{
		Schema: document.DiscoverySchema, Server: cluster.Server(), Namespace: q.Namespace, Via: "none",
		Services: []document.Service{}, Incomplete: []string{},
	}
	if len(services) == 0 { // as a namespace that does not exist has too
		if _, err := cluster.Namespaces().Get(ctx, q.Namespace); kube.IsNotFound(err) {
			return nil, fault.BadInputf("%s has no namespace %q", cluster.Server(), q.Namespace)
		}
		return doc, nil
	}
	b, err := readBackends(ctx, cluster, q.Namespace, services)
	if err != nil {
		return nil, err
	}
	for i := range services {
		s := describe(&services[i], q.Domain)
		s.Endpoints = b.endpointsOf(&services[i])
		doc.Services = append(doc.Services, s)
	}
	if b.podsDenied != nil {
		doc.Incomplete = append(doc.Incomplete, "the pods' ports to which no Service leads: "+b.podsDenied.Error())
	}
	if b.endpointsDenied != nil {
		doc.Incomplete = append(doc.Incomplete, "the Services' endpoints: "+b.endpointsDenied.Error())
		if b.podsDenied != nil || slices.ContainsFunc(services, lacksSelector) {
			return doc, fmt.Errorf("cannot see what is behind the Services: %w\n%s", b.endpointsDenied, grant)
		}
	}
	return doc, nil
}

const grant = "Discovery needs a role with the verb list on services, pods and endpointslices.discovery.k8s.io."

func lacksSelector(s corev1.Service) bool {
	return len(s.Spec.Selector) == 0 && s.Spec.Type != corev1.ServiceTypeExternalName
}

func describe(s *corev1.Service, domain string) document.Service {
	d := document.Service{
		Name: s.Name, Namespace: s.Namespace, FQDN: s.Name + "." + s.Namespace + ".svc." + domain, ClusterIP: s.Spec.ClusterIP,
		Headless: s.Spec.ClusterIP == corev1.ClusterIPNone, ExternalName: s.Spec.ExternalName,
		Ports: []document.ServicePort{}, Labels: map[string]string{},
	}
	if d.Headless {
		d.ClusterIP = ""
	}
	maps.Copy(d.Labels, s.Labels)
	d.NFType, d.NFTypeFrom = classify(s)
	for _, p := range s.Spec.Ports {
		d.Ports = append(d.Ports, port(p.Name, p.Port, p.Protocol))
	}
	return d
}

func port(name string, number int32, protocol corev1.Protocol) document.ServicePort {
	protocol = cmp.Or(protocol, corev1.ProtocolTCP)
	return document.ServicePort{Name: name, Number: int(number), Protocol: string(protocol), Bearer: bearer(name, int(number), protocol)}
}

func readBackends(ctx context.Context, cluster *kube.Client, namespace string, services []corev1.Service) (*backends, error) {
	b := &backends{slices: map[string][]discoveryv1.EndpointSlice{}, older: map[string]kube.Endpoints{}, podNamed: map[string]*corev1.Pod{}}
	var err error
	if b.pods, err = cluster.Pods(namespace).List(ctx, ""); kube.IsForbidden(err) {
		b.podsDenied = err
	} else if err != nil {
		return nil, err
	}
	for i, pod := range b.pods {
		b.podNamed[pod.Name] = &b.pods[i]
	}
	all, slicesErr := cluster.EndpointSlices(namespace).List(ctx, "")
	if slicesErr != nil && !kube.IsForbidden(slicesErr) {
		return nil, slicesErr
	}
	for _, slice := range all {
		name := slice.Labels[discoveryv1.LabelServiceName]
		b.slices[name] = append(b.slices[name], slice)
	}
	if !slices.ContainsFunc(services, func(s corev1.Service) bool { return b.slices[s.Name] == nil && s.Spec.ExternalName == "" }) {
		return b, nil
	}
	// Older roles, the paper's among them, allow only Endpoints.
	older, err := cluster.Endpoints(namespace).List(ctx, "")
	if kube.IsForbidden(err) {
		b.endpointsDenied = slicesErr
	} else if err != nil && !kube.IsNotFound(err) {
		return nil, err
	}
	for _, e := range older {
		b.older[e.Name] = e
	}
	return b, nil
}
