// Package kube is a small Kubernetes client.
//
// It uses client-go's REST client without the clientset, whose scheme of every API group would be compiled by each
// build and registered at each start of pq5g.
package kube

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"pq5g/internal/fault"
)

// requestTimeout bounds each request that is not a stream.
const requestTimeout = time.Minute

// Options choose a cluster. The zero value takes $KUBECONFIG or ~/.kube/config, and else the pod's own service account.
type Options struct {
	Kubeconfig string
	Context    string
	// Passive refuses a kubeconfig that would run a program, or send a file's text as its token.
	Passive bool
}

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	config    *rest.Config
	rest      *rest.RESTClient
	namespace string
	inCluster bool
}

// quiet keeps client-go from printing what it also returns, and from lamenting each stream that is closed on purpose.
var quiet sync.Once

// Connect reads the configuration. It sends nothing yet.
func Connect(options Options) (*Client, error) {
	quiet.Do(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = options.Kubeconfig
	rules.MigrationRules = nil // they would move the user's files
	rules.WarnIfAllMissing = false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: options.Context})
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, fault.BadInputf("kubeconfig: %w", err)
	}
	if _, ok := raw.Contexts[options.Context]; options.Context != "" && !ok {
		return nil, fault.BadInputf("the kubeconfig has no context %q", options.Context)
	}
	// client-go would go on to the pod's own cluster, which is not the one that was named.
	if options.Kubeconfig != "" && options.Context == "" && raw.CurrentContext == "" {
		return nil, fault.BadInputf("%s has no current context: choose one with --context", options.Kubeconfig)
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no Kubernetes cluster is configured, and this is not a pod: give --kubeconfig or set KUBECONFIG")
	} else if err != nil {
		return nil, fault.BadInputf("kubeconfig: %w", err)
	}
	if options.Passive && (config.ExecProvider != nil || config.AuthProvider != nil || config.BearerTokenFile != "") {
		return nil, fault.BadInputf("%s runs a program or reads a token file, which only your own kubeconfig may: if you trust it, name it in KUBECONFIG instead", options.Kubeconfig)
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, fault.BadInputf("kubeconfig: %w", err)
	}

	// Objects go through encoding/json. The scheme only has to know the Status in which the server explains an error.
	scheme := runtime.NewScheme()
	version := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, version)
	config.GroupVersion = &version
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	config.UserAgent = "pq5g"
	config.QPS, config.Burst = 100, 200
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, fault.BadInputf("kubeconfig: %w", err)
	}
	return &Client{config: config, rest: client, namespace: namespace, inCluster: len(raw.Contexts) == 0}, nil
}

// Server is the API server's URL.
func (c *Client) Server() string { return c.config.Host }

// Namespace is that of the context, or of the pod that pq5g runs in, or "default".
func (c *Client) Namespace() string { return c.namespace }

// InCluster reports whether the client uses the service account of the pod that pq5g runs in.
func (c *Client) InCluster() bool { return c.inCluster }

// CheckNamespace refuses a name that no namespace can have.
func CheckNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fault.BadInputf("%q is not a namespace: use at most 63 lower-case letters, digits and dashes", name)
	}
	return nil
}

// explain says what was being done. The server's own errors name the object, but a transport's do not say where to look.
func (c *Client) explain(err error, verb, what string) error {
	if err == nil {
		return nil
	}
	if status(err) == http.StatusUnauthorized {
		return fmt.Errorf("%s does not accept the credentials: %w", c.Server(), err)
	}
	return fmt.Errorf("%s %s: %w", verb, what, err)
}
