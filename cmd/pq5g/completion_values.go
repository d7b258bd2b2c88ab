package main

import (
	"slices"

	"github.com/spf13/cobra"

	"pq5g/harness"
	"pq5g/internal/algo"
	"pq5g/internal/document"
	"pq5g/internal/nodeconfig"
)

// argumentCompletions are by the placeholder in a command's usage line.
func argumentCompletions() map[string]cobra.CompletionFunc {
	return map[string]cobra.CompletionFunc{
		"TOPO":    orFiles(offer(func() []document.Shipped { return shipped().Topologies }, described)),
		"NODE":    oneOf(harness.Nodes()...),
		"PROCESS": completeProcess,
		"FILE":    files,
		"DIR":     folders,
		"OLD":     folders,
		"NEW":     folders,
	}
}

// flagCompletions are for flags whose placeholder does not say enough. A key that names the command comes first.
func flagCompletions() map[string]cobra.CompletionFunc {
	groups := offer(algo.Groups, (*algo.Group).String)
	suites := oneOf("tls", "5g", "pq", "nrf", "hardening", "probe")
	return map[string]cobra.CompletionFunc{
		"--experiment":        orFiles(offer(func() []document.Shipped { return shipped().Experiments }, described)),
		"--runtime":           offer(func() []string { return shipped().Runtimes }, itself),
		"lab start --runtime": oneOf("netns", "guest"),
		"--lab":               offer(labsWithoutSudo, func(l harness.Lab) string { return l.Name }),
		"export --to":         oneOf("compose", "kubernetes"),

		"--group":              groups,
		"handshake --share":    groups,
		"bench --baseline":     groups,
		"--signature":          offer(algo.Signatures, (*algo.Signature).String),
		"--suite":              offer(algo.Suites, (*algo.Suite).String),
		"--algorithm":          offer(algo.KeyTypes, (*algo.KeyType).String),
		"selftest --algorithm": afterCommas(offer(algorithmNames, itself)),
		"--form":               oneOf("seed", "expanded", "both"),

		"--min-level":            oneOf(document.Levels()...),
		"--min-grade":            oneOf(document.Grades()...),
		"--profile":              oneOf("3gpp"),
		"validate --profile":     oneOf("sbi", "generic"),
		"validate --suites":      suites,
		"validate --skip-suites": suites,
		"bench --mode":           oneOf("single", "sequential", "parallel", "pool", "rate"),
		"ike --require":          oneOf("pq", "pq-only"),
		"tunnels --fail-on":      oneOf("critical", "warning", "info"),
		"tunnels --socket":       files,

		"--sctp":                   oneOf("auto", "kernel", "user"),
		"emulate gnb --suci":       oneOf("null", "profile-a", "profile-b"),
		"emulate gnb --procedures": oneOf(nodeconfig.Procedures()...),
	}
}

func itself(s string) string { return s }

func described(s document.Shipped) string {
	return cobra.CompletionWithDesc(s.Name, s.Description)
}

func shipped() document.List {
	list, _ := harness.List() // a completion has nowhere to report
	return list
}

func algorithmNames() (names []string) {
	for _, g := range algo.Groups() {
		names = append(names, g.Name)
	}
	for _, s := range algo.Signatures() {
		names = append(names, s.Name)
	}
	for _, s := range algo.Suites() {
		names = append(names, s.Name)
	}
	return names
}

// labsWithoutSudo leaves out labs that only root can read, since a Tab must not ask for a password.
func labsWithoutSudo() []harness.Lab {
	status, _ := harness.Labs()
	return status.Labs
}

func completeProcess(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	chosen, _ := cmd.Flags().GetString("lab")
	var names []string
	for _, l := range labsWithoutSudo() {
		for _, p := range l.Processes {
			if chosen == "" || chosen == l.Name {
				names = append(names, p.Name)
			}
		}
	}
	slices.Sort(names)
	return oneOf(slices.Compact(names)...)(cmd, args, typed)
}
