package console

import (
	"context"
	"net/http"
	"time"

	"pq5g/internal/kube"
)

// Namespaces is what there is to choose from in the cluster of the console's kubeconfig or pod.
type Namespaces struct {
	Schema     string   `json:"schema"`
	Server     string   `json:"server"`
	InCluster  bool     `json:"in_cluster" jsonschema:"The console runs in a pod, and so reaches others without port_forward"`
	Default    string   `json:"default"`
	Namespaces []string `json:"namespaces"`
	Error      string   `json:"error,omitempty" jsonschema:"Why they could not be listed. One that is named may still be readable"`
}

func listNamespaces(r *http.Request) (Namespaces, error) {
	client, err := kube.Connect(kube.Options{})
	if err != nil {
		return Namespaces{}, refuse(http.StatusConflict, "the console takes its cluster from KUBECONFIG, ~/.kube/config or its pod: %w", err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	doc := Namespaces{Schema: "pq5g.namespaces/v1", Server: client.Server(), InCluster: client.InCluster(), Default: client.Namespace(), Namespaces: []string{}}
	found, err := client.Namespaces().List(ctx, "")
	if err != nil {
		doc.Error = err.Error()
	}
	for _, namespace := range found {
		doc.Namespaces = append(doc.Namespaces, namespace.Name)
	}
	return doc, nil
}

// Cluster is a place in that cluster. No request can name another, since a kubeconfig can run commands.
type Cluster struct {
	Namespace   string `json:"namespace,omitempty" jsonschema:"A Kubernetes namespace"`
	PortForward bool   `json:"port_forward,omitempty" jsonschema:"Reach its pods through the API server"`
}

func (c Cluster) add(a *arguments) {
	if err := kube.CheckNamespace(c.Namespace[:min(len(c.Namespace), 80)]); err != nil {
		a.failf("namespace", "%w", err)
	}
	if a.flag("namespace", c.Namespace); c.PortForward {
		a.flag("port_forward", "true")
	}
}

// DiscoverRequest is pq5g discover.
type DiscoverRequest struct{ Cluster }

func (r DiscoverRequest) task(*console) (task, error) {
	a := command("discover")
	r.add(a)
	return titled(a, r.Namespace)
}
