package strongswan

import (
	"context"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/strongswan/internal/charon"
)

const maxTimes = 10_000

// Tunnels returns the live SAs. Where a tunnel fails to come up, it returns those that did beside the error.
func Tunnels(ctx context.Context, o TunnelOptions) (*document.Tunnels, error) {
	config := new(nodeconfig.Tunnels)
	if o.Config != "" {
		var err error
		if config, err = nodeconfig.LoadTunnels(o.Config); err != nil {
			return nil, err
		}
	} else if o.Initiate {
		return nil, fault.BadInputf("initiating needs a file of tunnels: give --config")
	}
	if o.Establish != "" && (o.Times < 1 || o.Times > maxTimes) {
		return nil, fault.BadInputf("--times is %d: want 1 to %d", o.Times, maxTimes)
	}
	trials, err := o.resolve(ctx)
	if err != nil {
		return nil, err
	}
	daemon, err := charon.Dial(ctx, o.Socket)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	if o.Config != "" {
		if err := daemon.Load(ctx, config); err != nil {
			return nil, err
		}
	}
	var failed error
	if o.Initiate {
		failed = daemon.Initiate(ctx, config.Tunnels)
	}
	var establishments []document.Establishment
	if o.Establish != "" && failed == nil {
		establishments, failed = daemon.Establish(ctx, o.Establish, o.Times)
	}
	doc, err := trials.run(ctx, daemon)
	if err != nil {
		return nil, err
	}
	doc.Establishments = establishments
	return doc, failed
}
