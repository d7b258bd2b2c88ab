package discover

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"pq5g/internal/document"
	"pq5g/internal/kube"
)

// backends is what a namespace says about who is behind its Services.
type backends struct {
	slices   map[string][]discoveryv1.EndpointSlice // by Service
	older    map[string]kube.Endpoints
	pods     []corev1.Pod
	podNamed map[string]*corev1.Pod

	podsDenied, endpointsDenied error
}

type endpoint = document.ServiceEndpoint

func (b *backends) endpointsOf(s *corev1.Service) []endpoint {
	var found []endpoint
	switch older, ok := b.older[s.Name]; {
	case s.Spec.ExternalName != "":
	case b.slices[s.Name] != nil:
		found = fromSlices(s, b.slices[s.Name])
	case ok:
		found = fromEndpoints(s, older)
	default:
		found = b.selected(s)
	}
	found = merge(found)
	for i := range found {
		b.addUnexposed(&found[i])
	}
	return found
}

// fromSlices gives a dual-stack Service's pods in its first family only.
func fromSlices(s *corev1.Service, all []discoveryv1.EndpointSlice) (found []endpoint) {
	for _, slice := range all {
		second := len(s.Spec.Selector) > 0 && len(s.Spec.IPFamilies) > 1 && string(slice.AddressType) == string(s.Spec.IPFamilies[1])
		if second || slice.AddressType == discoveryv1.AddressTypeFQDN {
			continue
		}
		var ports []document.ServicePort
		for _, p := range slice.Ports {
			if p.Port != nil {
				ports = append(ports, port(valueOf(p.Name), *p.Port, valueOf(p.Protocol)))
			}
		}
		for _, e := range slice.Endpoints {
			ready := e.Conditions.Ready == nil || *e.Conditions.Ready
			for _, address := range e.Addresses {
				found = append(found, endpoint{Pod: podOf(s, e.TargetRef), Node: valueOf(e.NodeName), Address: address, Ready: ready, Ports: ports})
			}
		}
	}
	return found
}

func fromEndpoints(s *corev1.Service, older kube.Endpoints) (found []endpoint) {
	for _, subset := range older.Subsets {
		var ports []document.ServicePort
		for _, p := range subset.Ports {
			ports = append(ports, port(p.Name, p.Port, p.Protocol))
		}
		for i, a := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
			found = append(found, endpoint{Pod: podOf(s, a.TargetRef), Node: valueOf(a.NodeName), Address: a.IP, Ready: i < len(subset.Addresses), Ports: ports})
		}
	}
	return found
}

// selected does the work of the endpoint controller, where its result cannot be read.
func (b *backends) selected(s *corev1.Service) (found []endpoint) {
	if len(s.Spec.Selector) == 0 {
		return nil
	}
	selector := labels.SelectorFromValidatedSet(s.Spec.Selector)
	for i := range b.pods {
		pod := &b.pods[i]
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if ended || pod.Status.PodIP == "" || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		e := endpoint{Pod: pod.Name, Node: pod.Spec.NodeName, Address: pod.Status.PodIP}
		e.Ready = slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		for _, p := range s.Spec.Ports {
			if number := resolve(p.TargetPort, pod); number != 0 {
				e.Ports = append(e.Ports, port(p.Name, number, p.Protocol))
			}
		}
		found = append(found, e)
	}
	return found
}

func resolve(target intstr.IntOrString, pod *corev1.Pod) int32 {
	for _, p := range declaredPorts(pod) {
		if target.Type == intstr.String && p.Name == target.StrVal {
			return p.ContainerPort
		}
	}
	return target.IntVal
}

// declaredPorts includes the init containers', since a sidecar is one.
func declaredPorts(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		ports = append(ports, c.Ports...)
	}
	return ports
}

// merge joins the entries of one address, which can be in several slices. The order of all else is stable.
func merge(all []endpoint) []endpoint {
	slices.SortStableFunc(all, func(a, b endpoint) int { return cmp.Or(cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Address, b.Address)) })
	merged := []endpoint{}
	for _, e := range all {
		ports := e.Ports
		if n := len(merged); n == 0 || merged[n-1].Address != e.Address || merged[n-1].Pod != e.Pod {
			e.Ports = []document.ServicePort{}
			merged = append(merged, e)
		}
		last := &merged[len(merged)-1]
		last.Ready = last.Ready || e.Ready
		for _, p := range ports {
			if !slices.Contains(last.Ports, p) {
				last.Ports = append(last.Ports, p)
			}
		}
	}
	return merged
}

// addUnexposed adds the pod's other TCP ports. Behind a sidecar that ends TLS, the function's own is one of them.
func (b *backends) addUnexposed(e *endpoint) {
	pod := b.podNamed[e.Pod]
	if pod == nil {
		return
	}
	for _, declared := range declaredPorts(pod) {
		p := port(declared.Name, declared.ContainerPort, declared.Protocol)
		known := func(other document.ServicePort) bool { return other.Number == p.Number && other.Protocol == p.Protocol }
		if p.Unexposed = true; isTCP(p) && !slices.ContainsFunc(e.Ports, known) {
			e.Ports = append(e.Ports, p)
		}
	}
}

func isTCP(p document.ServicePort) bool { return p.Protocol == string(corev1.ProtocolTCP) }

func podOf(s *corev1.Service, ref *corev1.ObjectReference) string {
	if ref == nil || ref.Kind != "Pod" || cmp.Or(ref.Namespace, s.Namespace) != s.Namespace {
		return ""
	}
	return ref.Name
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
