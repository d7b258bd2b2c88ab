package runtimes

import (
	"context"
	"io"
	"os"

	"pq5g/harness/internal/agent"
	"pq5g/harness/internal/blueprint"
)

// InsideVariable marks an owner that runs in the hub of exported files.
const InsideVariable = "PQ5G_INSIDE_HUB"

// inside is a runtime of containers that someone else has started.
type inside struct{}

func unlessInside(d driver) driver {
	if os.Getenv(InsideVariable) != "" {
		return inside{}
	}
	return d
}

func (inside) Prepare(context.Context, io.Writer) error { return nil }

func (inside) Check(context.Context, blueprint.Network, bool) (Images, error) {
	return Images{}, nil
}

func (inside) start(ctx context.Context, l Lab) (*Instance, error) {
	conn, err := agent.DialHub(ctx)
	if err != nil {
		return nil, err
	}
	return &Instance{conn: conn, network: l.Network, end: func() {}}, os.WriteFile(l.Log, nil, 0o644)
}
