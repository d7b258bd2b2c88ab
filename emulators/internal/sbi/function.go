// Package sbi is what the functions of the core share: HTTP/2 over TLS in both roles (TS 29.500), registration and
// discovery (TS 29.510), and the JSON of their services.
package sbi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"pq5g/emulators/internal/ident"
	"pq5g/internal/accesstoken"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/sbitls"
)

// Kind is an NF type.
type Kind string

// The functions that are emulated.
const (
	NRF  Kind = "NRF"
	AMF  Kind = "AMF"
	SMF  Kind = "SMF"
	AUSF Kind = "AUSF"
	UDM  Kind = "UDM"
	UDR  Kind = "UDR"
	PCF  Kind = "PCF"
	NSSF Kind = "NSSF"
)

const (
	// requestTimeout is shorter than a UE's patience, so that a dead peer ends in a reject.
	requestTimeout   = 20 * time.Second
	handshakeTimeout = 20 * time.Second
	// farewellTimeout keeps an NRF that is gone from holding up a function that ends.
	farewellTimeout = 500 * time.Millisecond
)

// Function is one network function's server and client.
type Function struct {
	// Profile is what Run registers. Handle adds to its services.
	Profile Profile
	Network ident.Network
	Log     *slog.Logger

	config nodeconfig.SBI
	nrf    endpoint
	tls    *sbitls.Endpoint
	oauth2 *oauth2 // nil where it is off
	mux    *http.ServeMux
	client client
	tally  tally

	mu       sync.Mutex
	lifetime context.Context // set by Run
	tasks    sync.WaitGroup
}

// New checks the configuration and loads its files. Close releases them.
func New(kind Kind, c nodeconfig.SBI, network ident.Network, log *slog.Logger) (*Function, error) {
	if !accesstoken.IsInstance(c.InstanceID) {
		return nil, fault.BadInputf("sbi.instance_id is %q: want a UUID", c.InstanceID)
	}
	if u, err := url.Parse("https://" + c.FQDN); err != nil || c.FQDN == "" || u.Hostname() != c.FQDN {
		return nil, fault.BadInputf("sbi.fqdn is %q: want a host name", c.FQDN)
	}
	if !c.Listen.IsValid() || c.Listen.Port() == 0 {
		return nil, fault.BadInputf("sbi.listen: want an address and a port")
	}
	f := &Function{Network: network, Log: log, config: c, mux: http.NewServeMux()}
	f.Profile = newProfile(kind, c, network)
	var err error
	if kind != NRF {
		if f.nrf, err = parseEndpoint(c.NRF); err != nil {
			return nil, fault.BadInputf("sbi.nrf: %w", err)
		}
	}
	if c.OAuth2 != nil {
		if f.oauth2, err = loadOAuth2(kind, *c.OAuth2); err != nil {
			return nil, fault.BadInputf("sbi.oauth2: %w", err)
		}
	}
	if f.tls, err = sbitls.New(c.TLS); err != nil {
		return nil, fault.BadInputf("sbi.tls: %w", err)
	}
	f.route("/", operation{name: "unknown"}, func(r *Request) (Response, error) {
		return Response{}, Problemf(http.StatusNotFound, "RESOURCE_URI_STRUCTURE_NOT_FOUND", "no operation %.20s %.200s", r.Method, r.URL.Path)
	})
	return f, nil
}

// Close releases what New loaded.
func (f *Function) Close() error { return f.tls.Close() }

// URI is the absolute address of one of the function's own resources.
func (f *Function) URI(path string) string {
	return "https://" + net.JoinHostPort(f.config.FQDN, strconv.Itoa(int(f.config.Listen.Port()))) + path
}

// NRFURI is the absolute address of a resource of the function's NRF.
func (f *Function) NRFURI(path string) string { return "https://" + f.nrf.authority + path }

// Served counts the requests so far.
func (f *Function) Served() []document.Served { return f.tally.list() }

// Run listens, registers with the NRF, logs "ready", and serves until ctx ends.
func (f *Function) Run(ctx context.Context) error {
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(f.config.Listen))
	if err != nil {
		return fmt.Errorf("sbi.listen: %w", err)
	}
	life, stop := context.WithCancelCause(ctx)
	f.mu.Lock()
	f.lifetime = life
	f.mu.Unlock()

	f.serve(life, tcp, stop)
	if f.Profile.Type == NRF {
		f.Log.Info("ready", "sbi", f.config.Listen)
	} else if period, err := f.register(life); err != nil {
		stop(err)
	} else {
		f.Log.Info("ready", "sbi", f.config.Listen)
		f.stayRegistered(life, period)
		f.deregister(context.WithoutCancel(life))
	}
	<-life.Done()

	f.mu.Lock()
	f.lifetime = nil
	f.mu.Unlock()
	f.client.close() // frees a task that is writing to a peer which does not read
	f.tasks.Wait()
	f.client.close()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(life)
}

// enter counts the caller as a task that Run waits for. It fails once Run is ending.
func (f *Function) enter() (context.Context, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lifetime == nil {
		return nil, errors.New("the function is stopping")
	}
	f.tasks.Add(1)
	return f.lifetime, nil
}

// Lifetime is a context that ends with Run, for work that must outlast the request that began it.
func (f *Function) Lifetime() context.Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lifetime == nil {
		ended, end := context.WithCancel(context.Background())
		end()
		return ended
	}
	return f.lifetime
}

// Go runs task in the background. Run ends its context and waits for it. Go fails once Run is ending.
func (f *Function) Go(task func(context.Context)) error {
	ctx, err := f.enter()
	if err != nil {
		return err
	}
	go func() {
		defer f.tasks.Done()
		task(ctx)
	}()
	return nil
}
