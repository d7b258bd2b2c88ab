package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// PageSize is how many objects one list call asks for.
const PageSize = 500

// Resource is the objects of one kind in one namespace.
type Resource[T any] struct {
	client    *Client
	api       string
	plural    string
	namespace string
	fields    string
}

const core = "/api/v1"

// Namespaces are the cluster's namespaces.
func (c *Client) Namespaces() Resource[corev1.Namespace] {
	return Resource[corev1.Namespace]{client: c, api: core, plural: "namespaces"}
}

// Nodes are the cluster's nodes.
func (c *Client) Nodes() Resource[corev1.Node] {
	return Resource[corev1.Node]{client: c, api: core, plural: "nodes"}
}

// Pods are a namespace's pods.
func (c *Client) Pods(namespace string) Resource[corev1.Pod] {
	return Resource[corev1.Pod]{client: c, api: core, plural: "pods", namespace: namespace}
}

// Claims are a namespace's PersistentVolumeClaims.
func (c *Client) Claims(namespace string) Resource[corev1.PersistentVolumeClaim] {
	return Resource[corev1.PersistentVolumeClaim]{client: c, api: core, plural: "persistentvolumeclaims", namespace: namespace}
}

// ServiceAccounts are a namespace's ServiceAccounts.
func (c *Client) ServiceAccounts(namespace string) Resource[corev1.ServiceAccount] {
	return Resource[corev1.ServiceAccount]{client: c, api: core, plural: "serviceaccounts", namespace: namespace}
}

// Services are a namespace's Services.
func (c *Client) Services(namespace string) Resource[corev1.Service] {
	return Resource[corev1.Service]{client: c, api: core, plural: "services", namespace: namespace}
}

// Secrets are a namespace's Secrets.
func (c *Client) Secrets(namespace string) Resource[corev1.Secret] {
	return Resource[corev1.Secret]{client: c, api: core, plural: "secrets", namespace: namespace}
}

// ConfigMaps are a namespace's ConfigMaps.
func (c *Client) ConfigMaps(namespace string) Resource[corev1.ConfigMap] {
	return Resource[corev1.ConfigMap]{client: c, api: core, plural: "configmaps", namespace: namespace}
}

// Events are a namespace's events.
func (c *Client) Events(namespace string) Resource[corev1.Event] {
	return Resource[corev1.Event]{client: c, api: core, plural: "events", namespace: namespace}
}

// EndpointSlices are a namespace's EndpointSlices.
func (c *Client) EndpointSlices(namespace string) Resource[discoveryv1.EndpointSlice] {
	return Resource[discoveryv1.EndpointSlice]{client: c, api: "/apis/discovery.k8s.io/v1", plural: "endpointslices", namespace: namespace}
}

// Endpoints is what EndpointSlices have replaced.
type Endpoints = corev1.Endpoints //nolint:staticcheck // some roles allow nothing else

// Endpoints are a namespace's Endpoints.
func (c *Client) Endpoints(namespace string) Resource[Endpoints] {
	return Resource[Endpoints]{client: c, api: core, plural: "endpoints", namespace: namespace}
}

// Jobs are a namespace's Jobs.
func (c *Client) Jobs(namespace string) Resource[batchv1.Job] {
	return Resource[batchv1.Job]{client: c, api: "/apis/batch/v1", plural: "jobs", namespace: namespace}
}

// Create stores an object, and returns it as the server completed it.
func (r Resource[T]) Create(ctx context.Context, object *T) (*T, error) {
	return r.send(ctx, "create", r.request(http.MethodPost), object)
}

// UpdateStatus replaces an object's status, as its controller does.
func (r Resource[T]) UpdateStatus(ctx context.Context, name string, object *T) (*T, error) {
	return r.send(ctx, "update", r.request(http.MethodPut).Name(name).SubResource("status"), object)
}

// Get reads one object.
func (r Resource[T]) Get(ctx context.Context, name string) (*T, error) {
	var object T
	if err := r.do(ctx, "get", r.request(http.MethodGet).Name(name), &object); err != nil {
		return nil, err
	}
	return &object, nil
}

// Where narrows List by a field selector.
func (r Resource[T]) Where(fields string) Resource[T] {
	r.fields = fields
	return r
}

// List reads the objects that a label selector matches, or all for "", with one call a page.
func (r Resource[T]) List(ctx context.Context, selector string) ([]T, error) {
	var all []T
	next, restarted := "", false
	for {
		request := r.request(http.MethodGet).Param("limit", strconv.Itoa(PageSize))
		if selector != "" {
			request.Param("labelSelector", selector)
		}
		if r.fields != "" {
			request.Param("fieldSelector", r.fields)
		}
		if next != "" {
			request.Param("continue", next)
		}
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		err := r.do(ctx, "list", request, &page)
		if status(err) == http.StatusGone && !restarted { // etcd has compacted the revision of the first page
			all, next, restarted = nil, "", true
			continue
		} else if err != nil {
			return nil, err
		}
		all = append(all, page.Items...)
		if next = page.Metadata.Continue; next == "" {
			return all, nil
		}
	}
}

// Delete starts to remove an object and what it owns. It is no error if there is none.
func (r Resource[T]) Delete(ctx context.Context, name string) error {
	request := r.request(http.MethodDelete).Name(name).Param("propagationPolicy", string(metav1.DeletePropagationBackground))
	if err := r.do(ctx, "delete", request, &struct{}{}); !IsNotFound(err) {
		return err
	}
	return nil
}

func (r Resource[T]) request(method string) *rest.Request {
	return r.client.rest.Verb(method).AbsPath(r.api).NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.plural)
}

func (r Resource[T]) send(ctx context.Context, verb string, request *rest.Request, object *T) (*T, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	var stored T
	if err := r.do(ctx, verb, request.SetHeader("Content-Type", "application/json").Body(body), &stored); err != nil {
		return nil, err
	}
	return &stored, nil
}

func (r Resource[T]) do(ctx context.Context, verb string, request *rest.Request, reply any) error {
	result := request.Timeout(requestTimeout).Do(ctx)
	if err := result.Error(); err != nil {
		return r.client.explain(err, verb, r.plural)
	}
	body, _ := result.Raw()
	if err := json.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("%s %s: %s does not answer as a Kubernetes API server: %w", verb, r.plural, r.client.Server(), err)
	}
	return nil
}

// IsNotFound reports whether the server has no such object.
func IsNotFound(err error) bool { return apierrors.IsNotFound(err) }

// IsAlreadyExists reports whether the name was taken.
func IsAlreadyExists(err error) bool { return apierrors.IsAlreadyExists(err) }

// IsForbidden reports whether RBAC or admission denied the request.
func IsForbidden(err error) bool { return apierrors.IsForbidden(err) }

// status is the HTTP status of the server's error, or 0.
func status(err error) int {
	if e, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(e.Status().Code)
	}
	return 0
}

// Stuck reports whether a container that waits for this reason will never start.
func Stuck(reason string) bool {
	return slices.Contains([]string{"ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"}, reason)
}
