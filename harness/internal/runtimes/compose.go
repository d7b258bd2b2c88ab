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

func (project) Check(ctx context.Context, network blueprint.Network, kernelSCTP bool) (Images, error) {
	docker := engine.Current()
	own, err := docker.OwnImage(ctx, io.Discard)
	if err != nil {
		return Images{}, err
	}
	found, err := findImages(ctx, append(network.Images(), own))
	if kernelSCTP { // the engine's kernel need not be this host's
		has, runErr := docker.Run(ctx, nil, "run", "--rm", "--network", "none", "--entrypoint", blueprint.Binary, own, "agent", "--kernel-sctp")
		if err = errors.Join(err, runErr); runErr == nil && !bytes.HasPrefix(has, []byte("true")) {
			err = errors.Join(err, ErrNoSCTP)
		}
	}
	return found, err
}

func findImages(ctx context.Context, names []string) (found Images, err error) {
	docker := engine.Current()
	images, err := docker.Images(ctx, names)
	if len(images) == 0 {
		return found, err
	}
	arch, err := docker.Architecture(ctx)
	found.IDs = map[string]string{}
	for name, image := range images {
		found.IDs[name], found.Foreign = image.ID, found.Foreign || image.Architecture != arch
	}
	return found, err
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
	if _, err := run(whole, bytes.NewReader(file), "--project-name", lab.Name, "--file", "-", "up", "--detach", "--pull", "never"); err != nil {
		return nil, err
	}
	log, err := os.Create(l.Log)
	if err != nil {
		return nil, err
	}
	attach := docker.Command(context.Background(), "exec", "--interactive", hubOf(lab.Name), blueprint.Binary, "agent", "--attach")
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

func hubOf(project string) string { return project + "-" + containers.Hub + "-1" }

func salvageProject(ctx context.Context, c registry.Containers, results string) error {
	docker := engine.Engine(c.Engine)
	if _, err := docker.Run(ctx, nil, "container", "inspect", hubOf(c.Project)); err != nil {
		return nil // it was never made or is gone; an engine that does not answer is for Clear to report
	}
	root, err := os.OpenRoot(results)
	if err != nil {
		return err
	}
	defer root.Close()
	return engine.Pipe(docker.Command(ctx, "cp", hubOf(c.Project)+":"+blueprint.ResultsDir+"/.", "-"),
		func(archive io.Reader) error { return unpack(root, archive) }, func() {})
}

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
