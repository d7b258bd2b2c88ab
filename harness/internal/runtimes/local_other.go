//go:build !linux

package runtimes

import (
	"context"
	"errors"
	"io"

	"pq5g/harness/internal/blueprint"
)

var errNeedsLinux = errors.New("the runtimes netns and guest need Linux: use --runtime compose")

func (local) Prepare(context.Context, io.Writer) error { return errNeedsLinux }

func (local) Check(context.Context, blueprint.Network, bool) (Images, error) {
	return Images{}, errNeedsLinux
}

func (local) start(context.Context, Lab) (*Instance, error) { return nil, errNeedsLinux }
