package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/judge"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/harness/internal/spec"
)

func (l *lab) reference(ctx context.Context, s spec.Step) results.Verdict {
	runErr := l.runReference(ctx, s)
	m := l.dir.Measured(results.Step{Name: s.Name, Kind: s.Kind})
	verdict := withFaults(judge.Reference(l.Plan, s, m), m.Unreadable...)
	if runErr != nil {
		verdict = withFaults(verdict, runErr.Error())
	}
	return verdict
}

func (l *lab) runReference(ctx context.Context, s spec.Step) error {
	r := l.Plan.Reference(s)
	client := l.fitted([]plan.Process{r.Client})[0]
	measure := func(name string, p *running) {
		if !l.runtime.OwnProcesses { // there the number would be that of another process
			client.Argv = append(client.Argv, "--process", fmt.Sprint(name, "=", p.PID))
		}
	}
	if r.GNB != nil {
		gnb, err := l.startAll(ctx, []plan.Process{*r.GNB})
		defer l.stop(gnb)
		if err != nil {
			return err
		}
		measure("gnb", gnb[0])
		for _, p := range l.residents.all {
			if !p.expected.Load() && slices.Contains([]string{"upf", plan.DaemonName("gnb"), plan.DaemonName("upf")}, p.name) {
				measure(p.name, p)
			}
		}
	}
	if r.FindPeer != nil {
		peer, err := l.findPeer(ctx, *r.FindPeer)
		if err != nil {
			return fmt.Errorf("finding the second UE's address: %w", err)
		}
		for i, word := range client.Argv {
			client.Argv[i] = strings.ReplaceAll(word, "{peer}", peer.String())
		}
	}
	server, err := l.startAll(ctx, []plan.Process{r.Server})
	defer l.stop(server)
	if err != nil {
		return err
	}
	measure("server", server[0])
	defer l.awaitServed(ctx, s)
	return l.runAll(ctx, []plan.Process{client})
}

// awaitServed lets the last clients' Finished reach the server, which may take retransmissions.
func (l *lab) awaitServed(ctx context.Context, s spec.Step) {
	ctx, cancel := context.WithTimeout(ctx, l.patience(10*time.Second))
	defer cancel()
	backlog := l.dir.Backlog(s.Name)
	for tick := time.Tick(50 * time.Millisecond); backlog.Left() > 0; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

func (l *lab) findPeer(ctx context.Context, ask blueprint.Command) (netip.Addr, error) {
	var stdout bytes.Buffer
	if err := l.instance.Run(ctx, ask, nil, &stdout); err != nil {
		return netip.Addr{}, err
	}
	var devices []struct {
		Addresses []struct{ Local netip.Addr } `json:"addr_info"`
	}
	if err := json.Unmarshal(stdout.Bytes(), &devices); err != nil {
		return netip.Addr{}, err
	}
	for _, d := range devices {
		for _, a := range d.Addresses {
			if a.Local.IsValid() {
				return a.Local, nil
			}
		}
	}
	return netip.Addr{}, fmt.Errorf("it has none: %s", &stdout)
}
