package agent

import (
	"encoding/json"
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

const membersSocket = HubDir + "/members"

// hello begins a connection to membersSocket. It has one of its fields set.
type hello struct {
	// Member comes with its network namespace and, if it has one, its cgroup. The member then serves the connection.
	Member string
	// Stop passes on a SIGTERM, and Cgroups asks for those of all members.
	Stop, Cgroups bool
}

const helloBytes = 256

// handOver sends a message of a fixed size, so that the receiver reads nothing of what follows it.
func handOver(conn *net.UnixConn, h hello, files ...*os.File) error {
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	var fds []int
	for _, f := range files {
		fds = append(fds, int(f.Fd()))
	}
	for len(text) < helloBytes {
		text = append(text, ' ')
	}
	_, _, err = conn.WriteMsgUnix(text, unix.UnixRights(fds...), nil)
	return err
}

func takeOver(conn *net.UnixConn) (h hello, files []*os.File, err error) {
	text, control := make([]byte, helloBytes), make([]byte, unix.CmsgSpace(4*64))
	n, controlBytes, _, _, err := conn.ReadMsgUnix(text, control)
	if err != nil {
		return h, nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlBytes])
	for _, m := range messages {
		fds, rightsErr := unix.ParseUnixRights(&m)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "handed over"))
		}
		err = errors.Join(err, rightsErr)
	}
	return h, files, errors.Join(err, json.Unmarshal(text[:n], &h))
}

func callHub(h hello, files ...*os.File) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: membersSocket})
	if err != nil {
		return nil, err
	}
	if err := handOver(conn, h, files...); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
