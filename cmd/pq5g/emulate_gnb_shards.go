package main

import (
	"context"
	"fmt"
	"math"

	"pq5g/emulators"
	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/fleet"
)

// callInShards gives each shard a run of the subscribers, and gNB identities of its own. It has no document if no shard gave one.
func (f *gnbFlags) callInShards(ctx context.Context, s *shardFlags, sctp string) (*document.Call, error) {
	if err := f.refuse("does not go with --shards", "config", "n2", "n3", "tun", "tun-namespaces", "ric", "upf"); err != nil {
		return nil, err
	}
	f.elsewhere = true
	node, err := f.node(ctx)
	if err != nil {
		return nil, err
	}
	if err := emulators.CheckCall(node); err != nil {
		return nil, f.blame(err)
	}
	all := node.GNB.Subscribers
	if len(all) < s.count {
		return nil, fault.BadInputf("--shards is %d, but there are only %d subscribers", s.count, len(all))
	}
	if uint64(f.id)+uint64(s.count*f.gnbs)-1 > math.MaxUint32 {
		return nil, fault.BadInputf("--gnb-id is %d: the last of %d gNBs would need more than 32 bits", f.id, s.count*f.gnbs)
	}
	tasks := s.tasks([]string{"emulate", "gnb"}, len(all), f.rate, "subscribers", "k", "opc", "op", "sqn", "gnb-id")
	for i, t := range tasks {
		_, before := fleet.Share(len(all), s.count, i)
		table := []byte("supi,k,opc,sqn\n")
		for _, u := range all[before : before+t.Count] {
			table = fmt.Appendf(table, "%s,%s,%s,%s\n", u.SUPI, u.K, u.OPc, u.SQN)
		}
		t.Files["subscribers.csv"] = table
		tasks[i].Args = append(tasks[i].Args, "--subscribers=subscribers.csv", fmt.Sprint("--gnb-id=", f.id+uint32(i*f.gnbs)))
	}
	s.RawSockets = sctp != "kernel"
	how, parts, err := fleet.Run[document.Call](ctx, s.Options, tasks)
	if len(parts) == 0 {
		return nil, err
	}
	return new(fleet.MergeCalls(parts, how)), err
}
