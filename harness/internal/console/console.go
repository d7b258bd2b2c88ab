// Package console is pq5g serve: a web page and a REST API over the command line and a folder of results.
//
// A job is pq5g itself, run as a child with arguments built from checked fields. All else only reads the folder.
package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"pq5g/harness/internal/sequence"
	"pq5g/harness/internal/wiremap"
	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// The limits. docs/console.md states them.
const (
	maxBody    = 1 << 20
	maxJobs    = 4
	maxLabs    = 2
	maxStreams = 200
	maxTargets = 64
	maxOutput  = 64 << 20
	maxLog     = 500 // lines
	maxJobTime = 6 * time.Hour
	// operatorStreams is how many of the streams a class cannot take.
	operatorStreams = 10
	// maxReaders is how many requests may decode a run at once. The others wait.
	maxReaders = 2
)

// Options says where a console listens, and whom it lets in.
type Options struct {
	Listen  string
	Results string
	// TokenFile holds the operator's token. Without it the token is fresh, and is printed.
	TokenFile  string
	AllowHosts []string
	// Out gets the links, and Log the warnings.
	Out, Log io.Writer
	// Program is the path of pq5g.
	Program    string
	Algorithms document.Algorithms
	// Check refuses what pq5g run would refuse, without starting anything.
	Check func(topology, experiment string, set []string) error
}

type console struct {
	Options
	guard   *guard
	folder  *folder
	jobs    *jobs
	catalog Catalog
	// noLabs says why this process cannot start labs, or is empty.
	noLabs  string
	streams chan struct{}
	maps    memo[wiremap.Map]
	charts  memo[sequence.Chart]
}

func newConsole(o Options, token string, onLoopback bool) (*console, error) {
	g, err := newGuard(token, o.AllowHosts, onLoopback)
	if err != nil {
		return nil, err
	}
	catalog, err := newCatalog(o.Algorithms)
	if err != nil {
		return nil, err
	}
	f, err := openFolder(o.Results)
	if err != nil {
		return nil, err
	}
	c := &console{Options: o, guard: g, folder: f, catalog: catalog, noLabs: whyNoLabs(f), streams: make(chan struct{}, maxStreams)}
	c.jobs = newJobs(o.Program, newStore(f))
	return c, nil
}

// close ends the jobs in order, and waits for them.
func (c *console) close() {
	c.jobs.close()
	c.folder.close()
}

// Serve runs until ctx ends, which is no error.
func Serve(ctx context.Context, o Options) error {
	token := rand.Text()
	if o.TokenFile != "" {
		var err error
		if token, err = readToken(o.TokenFile); err != nil {
			return fault.BadInputf("--token-file: %w", err)
		}
	}
	if _, _, err := net.SplitHostPort(o.Listen); err != nil {
		return fault.BadInputf("--listen: want ADDRESS:PORT, such as 127.0.0.1:8080: %w", err)
	}
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)
	c, err := newConsole(o, token, address.IP.IsLoopback())
	if err != nil {
		return err
	}
	c.announce(address)

	ctx, stop := context.WithCancel(ctx)
	server := &http.Server{
		Handler: c.handler(), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
	}
	var closing sync.WaitGroup
	closing.Go(func() {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if server.Shutdown(grace) != nil {
			_ = server.Close() // a download that is still going
		}
	})
	err = server.Serve(listener)
	stop()
	closing.Wait()
	c.close()
	for _, l := range c.labs() {
		fmt.Fprintf(o.Log, "the lab %s is still up; end it with pq5g down --lab %[1]s\n", l.Name)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (c *console) announce(address *net.TCPAddr) {
	if !address.IP.IsLoopback() {
		fmt.Fprintf(c.Log, "warning: %s is not the loopback, and the console speaks plain HTTP: whoever sees its traffic has the token\n", address)
	}
	if c.noLabs != "" {
		fmt.Fprintln(c.Log, "labs cannot be started:", c.noLabs)
	}
	if c.folder.readOnly != nil {
		fmt.Fprintln(c.Log, "the jobs' results are kept in memory only:", c.folder.readOnly)
	}
	host := address.String()
	if address.IP.IsUnspecified() {
		host = fmt.Sprint("localhost:", address.Port)
	}
	if c.TokenFile != "" { // the output may go to a log that others read
		fmt.Fprintf(c.Out, "Console:    http://%s/ (with the token in %s)\n", host, c.TokenFile)
		return
	}
	fmt.Fprintf(c.Out, "Console:    http://%s/#token=%s\nWatch only: http://%[1]s/#token=%[3]s\n", host, c.guard.operator, c.guard.viewer)
}
