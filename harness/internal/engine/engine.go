// Package engine drives a Docker engine through its own command, which knows the user's contexts and credentials.
package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"pq5g/harness/internal/host"
)

// Engine is the settings that choose one, as NAME=VALUE.
type Engine []string

// Current is the engine that docker would use now.
func Current() (e Engine) {
	for _, name := range host.EngineVariables() {
		e = append(e, name+"="+os.Getenv(name))
	}
	return e
}

// Command prepares docker. Ctrl-C does not reach it, so that the caller decides when it ends.
func (e Engine) Command(ctx context.Context, args ...string) *exec.Cmd {
	return e.command(ctx, append([]string{"docker"}, args...))
}

func (e Engine) command(ctx context.Context, argv []string) *exec.Cmd {
	// The user's settings for their own projects would rename ours.
	ownCompose := []string{"COMPOSE_COMPATIBILITY=false", "COMPOSE_DISABLE_ENV_FILE=true", "COMPOSE_ENV_FILES=", "COMPOSE_FILE="}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.SysProcAttr = slices.Concat(os.Environ(), e, ownCompose), host.Detached()
	return cmd
}

// output returns what a command printed. Its error has the end of what it printed on standard error.
func output(cmd *exec.Cmd, stdin io.Reader) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(string(out)+stderr.String()), "\n")
		return out, fmt.Errorf("%s: %w\n    %s", strings.Join(cmd.Args[:2], " "), err, strings.Join(lines[max(0, len(lines)-8):], "\n    "))
	}
	return out, nil
}

// Run runs docker to its end.
func (e Engine) Run(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	out, err := output(e.Command(ctx, args...), stdin)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return out, err
}

// Architecture returns that of an engine that runs Linux containers, and otherwise says what is wrong.
func (e Engine) Architecture(ctx context.Context) (string, error) {
	out, err := e.Run(ctx, nil, "version", "--format", "{{.Server.Os}}/{{.Server.Arch}}")
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("there is no program docker: install Docker Engine or Docker Desktop")
	} else if err != nil {
		return "", fmt.Errorf("no Docker engine answers: start it, and see that you may use it\n%w", err)
	}
	arch, ok := strings.CutPrefix(strings.TrimSpace(string(out)), "linux/")
	if !ok {
		return "", fmt.Errorf("the Docker engine runs containers of %s: switch it to Linux containers", arch)
	}
	return arch, nil
}

// Old reports whether the engine answers, and lacks CAP_BPF: some builds before 23 do, and so does Linux before 5.8.
func (e Engine) Old(ctx context.Context) bool {
	versions, _ := e.Run(ctx, nil, "version", "--format", "{{.Server.Version}} {{.Server.KernelVersion}}")
	var (
		docker, linux, minor int
		rest                 string
	)
	n, _ := fmt.Sscanf(string(versions), "%d%s %d.%d", &docker, &rest, &linux, &minor)
	return n == 4 && (docker < 23 || linux < 5 || linux == 5 && minor < 8)
}

// Compose finds Docker Compose 2 or later, as a plugin or on its own, and returns what runs it.
func (e Engine) Compose(ctx context.Context) (func(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error), error) {
	for _, program := range [][]string{{"docker", "compose"}, {"docker-compose"}} {
		version, err := e.command(ctx, append(program, "version", "--short")).Output()
		if err == nil && !bytes.HasPrefix(version, []byte("1.")) {
			return func(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
				return output(e.command(ctx, slices.Concat(program, args)), stdin)
			}, nil
		}
	}
	return nil, errors.New("there is no Docker Compose of version 2 or later: install Docker's plugin, or the program docker-compose")
}

// Image is one that an engine has.
type Image struct {
	ID, Architecture string
	Config           struct {
		WorkingDir string
		Env        []string
	}
}

// Image returns nil if the engine lacks it.
func (e Engine) Image(ctx context.Context, name string) (*Image, error) {
	out, err := e.Run(ctx, nil, "image", "inspect", "--", name)
	if err != nil && strings.Contains(strings.ToLower(err.Error()), "no such image") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var found [1]Image
	return &found[0], json.Unmarshal(out, &found)
}

// Images returns each of those names, or says which are missing and how to get them. It pulls nothing.
func (e Engine) Images(ctx context.Context, names []string) (map[string]Image, error) {
	if len(names) == 0 {
		return nil, nil
	}
	if _, err := e.Architecture(ctx); err != nil {
		return nil, fmt.Errorf("the lab takes its images from Docker, and %w", err)
	}
	images, pulls := map[string]Image{}, ""
	for _, name := range names {
		switch image, err := e.Image(ctx, name); {
		case err != nil:
			return nil, err
		case image == nil:
			pulls += "\n    docker pull " + name
		default:
			images[name] = *image
		}
	}
	if pulls != "" {
		return nil, fmt.Errorf("Docker lacks %d of the lab's images. Build or load them under these names, or:%s", len(names)-len(images), pulls) //nolint:staticcheck // a name
	}
	return images, nil
}
