package agent

import (
	"errors"
	"io"
	"os"
	"runtime"

	"github.com/hashicorp/yamux"

	"pq5g/harness/internal/blueprint"
	"pq5g/internal/usage"
)

// nodes is what answers requests. An error goes to the client as the first frame.
type nodes interface {
	build(blueprint.Network) error
	run(*stream, blueprint.Command) error
	showCgroup(node string) ([]string, error)
	checksumErrors(node string) (uint64, error)
}

// checkFirstProcess keeps the agent from changing the mounts of anything but a namespace made for it.
func checkFirstProcess() error {
	if os.Getpid() != 1 {
		return errors.New("the agent is started only by a lab")
	}
	return nil
}

// serve returns when the owner hangs up. Its goroutines are not waited for: they end with the process, as the lab does.
func serve(conn io.ReadWriteCloser, n nodes) error {
	runtime.LockOSThread() // so that no node is given this thread
	if _, err := conn.Write([]byte(Greeting)); err != nil {
		return err
	}
	session, err := yamux.Server(conn, muxConfig())
	if err != nil {
		return err
	}
	for {
		c, err := session.Accept()
		if err != nil {
			return nil
		}
		go handle(newStream(c), n)
	}
}

func handle(st *stream, n nodes) {
	defer st.Close()
	var (
		r     request
		reply frame
	)
	err := st.dec.Decode(&r)
	switch {
	case err != nil:
	case r.Run != nil:
		if err = n.run(st, *r.Run); err == nil {
			return
		}
	case r.Build != nil:
		err = n.build(*r.Build)
	case r.ShowCgroup != "":
		reply.Folders, err = n.showCgroup(r.ShowCgroup)
	case r.Usage:
		reply.Usage = usage.Self()
	case r.ChecksumErrors != "":
		reply.Count, err = n.checksumErrors(r.ChecksumErrors)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	_ = st.send(reply) // no one else is left to tell
}
