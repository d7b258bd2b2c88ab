package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/containers"
	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/probe"
	"pq5g/harness/internal/roottree"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/usage"
)

// AgentContext is pq5g's part inside a lab. Its arguments are private to a release: a lab runs only its owner's binary.
func AgentContext(ctx context.Context, args []string, stdout io.Writer) error {
	mode, a := "", args
	if len(args) > 0 {
		mode, a = args[0], args[1:]
	}
	switch is := func(name string, arguments int) bool { return mode == name && len(a) == arguments }; {
	case is("--netns", 5), is("--netns-with-uplink", 5):
		return agent.Serve(agent.Dirs{Tree: a[0], Lab: a[1], Results: a[2], Binary: a[3], Images: a[4]}, mode != "--netns")
	case is("--guest", 0):
		return agent.ServeGuest()
	case is("--hub", 0):
		return agent.ServeHub(ctx)
	case is("--stand-alone", 0):
		return standAlone(ctx)
	case is("--member", 1), is("--image-member", 1):
		return agent.ServeMember(ctx, a[0], mode != "--member")
	case is("--attach", 0):
		return agent.Attach(ctx, os.Stdin, stdout)
	case is("--healthy", 0):
		return agent.Healthy()
	case is("--install", 0):
		return agent.Install()
	case is("--tree", 0):
		return archiveTree(ctx, stdout)
	case is("--kernel-sctp", 0):
		_, err := fmt.Fprintln(stdout, probe.KernelSCTP())
		return err
	case is("--usage", 1):
		held, err := usage.Of(a[0])
		if err == nil {
			_, err = fmt.Fprintln(stdout, held)
		}
		return err
	case is("--probe", 4):
		found, err := probe.Resolve(document.Backends{SCTP: a[0], ESP: a[1], Wire: a[2], Shaper: a[3]}, lab.Commit())
		if err != nil {
			return err
		}
		return json.NewEncoder(stdout).Encode(found)
	}
	return fault.BadInputf("the agent is started only by a lab")
}

func archiveTree(ctx context.Context, stdout io.Writer) error {
	tree := roottree.Tree()
	if err := tree.Ensure(ctx, os.Stderr); err != nil {
		return err
	}
	// Without root, the few files that only root can read are left out. No node needs them.
	tar := exec.CommandContext(ctx, "tar", "--create", "--numeric-owner", "--ignore-failed-read", "--warning=no-failed-read", "--directory", tree.Path(), ".")
	tar.Stdout, tar.Stderr = stdout, os.Stderr
	return tar.Run()
}

// standAlone runs the lab of an exported file, which Export has put into the environment.
func standAlone(ctx context.Context) error {
	owner, err := exportedOwner()
	if err != nil {
		return err
	}
	var out syscall.Stat_t
	if syscall.Stat(containers.OutDir, &out) == nil { // so that the results are given to whoever made that folder
		owner.Env = append(owner.Env, fmt.Sprint("SUDO_UID=", out.Uid), fmt.Sprint("SUDO_GID=", out.Gid))
	}
	err = agent.ServeStandAlone(ctx, owner)
	if exit, ok := errors.AsType[agent.ExitError](err); ok && exit.Code == int(fault.Failed) {
		return fault.Failedf("the lab's run failed")
	}
	return err
}
