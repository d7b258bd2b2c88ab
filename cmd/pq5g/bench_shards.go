package main

import (
	"context"
	"errors"
	"os"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/fleet"
	"pq5g/validator"
)

// benchInShards has no document if no shard gave one.
func benchInShards(ctx context.Context, s *shardFlags, target string, o validator.BenchOptions) (*document.Bench, error) {
	sharded, err := validator.ShardBench(target, o, s.count)
	if err != nil {
		return nil, err
	}
	tasks := s.tasks([]string{"bench"}, sharded.Count, o.Rate, "ca", "cert", "key", "csv")
	for flag, path := range map[string]string{"ca": o.CA, "cert": o.Cert, "key": o.Key} {
		if path == "" {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fault.BadInputf("--%s: %w", flag, err)
		}
		for i, t := range tasks {
			t.Files[flag+".pem"] = data
			tasks[i].Args = append(tasks[i].Args, "--"+flag+"="+flag+".pem")
		}
	}
	for i := range tasks {
		tasks[i].Args = append(tasks[i].Args, "--", target)
	}
	how, parts, err := fleet.Run[document.Bench](ctx, s.Options, tasks)
	if len(parts) == 0 {
		return nil, err
	}
	doc, mergeErr := sharded.Merge(parts, how)
	return doc, errors.Join(mergeErr, err)
}
