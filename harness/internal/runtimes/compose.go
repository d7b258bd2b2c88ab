package runtimes

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/containers"
	"pq5g/harness/internal/engine"
	"pq5g/harness/internal/registry"
)

// project holds a lab in a Compose project.
type project struct{}

func (project) Prepare(ctx context.Context, progress io.Writer) error {
	docker := engine.Current()
	if _, err := docker.OwnImage(ctx, progress); err != nil {
		return err
	}
	_, err := docker.Compose(ctx)
	return err
}

func (project) Check(ctx context.Context, network blueprint.Network, kernelSCTP bool) (map[string]string, error) {
	docker := engine.Current()
	own, err := docker.OwnImage(ctx, io.Discard)
	if err != nil {
		return nil, err
	}
	ids, err := imageIDs(ctx, append(network.Images(), own))
	if kernelSCTP { // the engine's kernel need not be this host's
		has, runErr := docker.Run(ctx, nil, "run", "--rm", "--network", "none", "--entrypoint", blueprint.Binary, own, "agent", "--kernel-sctp")
		if err = errors.Join(err, runErr); runErr == nil && !bytes.HasPrefix(has, []byte("true")) {
			err = errors.Join(err, ErrNoSCTP)
		}
	}
	return ids, err
}

func imageIDs(ctx context.Context, names []string) (map[string]string, error) {
	images, err := engine.Current().Images(ctx, names)
	ids := map[string]string{}
	for name, image := range images {
		ids[name] = image.ID
	}
	return ids, err
}

// uniqueName suits a project, a cluster and a namespace, which other users and hosts may have too.
func uniqueName(lab string) string {
	return strings.ToLower(fmt.Sprintf("pq5g-%.20s-%.6s", strings.ReplaceAll(lab, "_", "-"), rand.Text()))
}

func (project) start(ctx context.Context, l Lab) (*Instance, error) {
	docker := engine.Current()
	image, imageErr := docker.OwnImage(ctx, l.Progress)
	run, composeErr := docker.Compose(ctx)
	lab := containers.Lab{Name: uniqueName(l.Name), Network: l.Network, Image: image, OldEngine: docker.Old(ctx)}
	file, err := lab.Compose()
	if err := errors.Join(imageErr, composeErr, err); err != nil {
		return nil, err
	}
	if err := l.Remember(registry.Containers{Engine: docker, Project: lab.Name}); err != nil {
		return nil, err
	}
	// It is left to finish when the user interrupts, since what it was still creating would be missed by Clear.
	whole, cancel := context.WithTimeout(context.WithoutCancel(ctx), bootTimeout)
	defer cancel()
	if _, err := run(whole, bytes.NewReader(file), "--file", "-", "up", "--detach", "--pull", "never"); err != nil {
		return nil, err
	}
	log, err := os.Create(l.Log)
	if err != nil {
		return nil, err
	}
	attach := docker.Command(context.Background(), "exec", "--interactive", lab.Name+"-"+containers.Hub+"-1", blueprint.Binary, "agent", "--attach")
	attach.Stderr = log
	in, inErr := attach.StdinPipe()
	out, outErr := attach.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = attach.Start()
	}
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return &Instance{conn: pipes{out, in}, network: l.Network, end: func() {
		_ = attach.Process.Kill()
		_ = attach.Wait()
		ctx, cancel := context.WithTimeout(context.Background(), bootTimeout)
		defer cancel()
		printed, _ := run(ctx, nil, "--project-name", lab.Name, "logs", "--no-color") // empty, unless a container failed
		_, _ = log.Write(printed)
		_ = log.Close()
	}}, nil
}

// pipes are a process's output and input as one connection.
type pipes struct {
	io.ReadCloser
	io.WriteCloser
}

func (p pipes) Close() error { return errors.Join(p.WriteCloser.Close(), p.ReadCloser.Close()) }

func clearProject(ctx context.Context, c registry.Containers) error {
	run, err := engine.Engine(c.Engine).Compose(ctx)
	if err == nil {
		_, err = run(ctx, nil, "--project-name", c.Project, "down", "--volumes", "--timeout", "0")
	}
	if err != nil {
		return fmt.Errorf("removing the Compose project %s: %w", c.Project, err)
	}
	return nil
}
