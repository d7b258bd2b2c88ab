package classroom

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/lab"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/results"
	"pq5g/internal/document"
	"pq5g/internal/pki"
)

const shop = "dn:4433"

func radio() exercise {
	return exercise{
		name: "radio", title: "What post-quantum costs over a bad radio link",
		task:     "The server " + shop + " is slow to reach from a UE. Make its handshake fit TCP's first window, and keep all of it post-quantum.",
		topology: "pq-strict", set: []string{"ues.count=1", "links.n3.preset=radio-poor"},
		plant: plantHeavyChain,
	}
}

func plantHeavyChain(a *Assignment, random *rand.Rand) error {
	hashBased := pick(random, "SLH-DSA-SHA2-128f", "SLH-DSA-SHAKE-128f")
	light := pick(random, "ML-DSA-44", "ML-DSA-65")
	// From the root to the leaf.
	chain := pick(random, []string{hashBased, light}, []string{light, hashBased}, []string{hashBased, light, light}, []string{"ML-DSA-87", "ML-DSA-87", "ML-DSA-87", light})
	issuer := ""
	for i, signature := range chain {
		c := plan.Certificate{Path: fmt.Sprint("dn/ca-", i), Issuer: issuer, Request: pki.Request{CommonName: fmt.Sprint("CA ", i), Signature: signature, CA: true}}
		if i == 0 {
			c.Path = "dn/root"
		} else if i == len(chain)-1 {
			c.Path, c.Request = "dn/server", pki.Request{CommonName: "dn", Signature: signature, DNSNames: []string{"dn"}, ServerAuth: true}
		}
		a.Plan.Certificates, issuer = append(a.Plan.Certificates, c), c.Path
	}
	a.Answer.Fault = "From its root down, the server's chain had keys of " + strings.Join(chain, ", ") + "."
	a.Answer.Repair = []string{
		"pq5g pki root light --algorithm ML-DSA-44 --out " + FilesLink + "/dn/root --force",
		"pq5g pki leaf dn --ca " + FilesLink + "/dn/root.crt --algorithm ML-DSA-44 --out " + FilesLink + "/dn/server --force",
		"pq5g lab restart server",
	}

	process := func(name, node, ready, arguments string) plan.Process {
		return plan.Process{Name: name, Ready: ready, Command: blueprint.Command{Node: node, Argv: strings.Fields("pq5g emulate " + arguments)}}
	}
	const serve = "tls-server --quiet --no-tickets --listen 0.0.0.0:"
	a.processes = []plan.Process{
		process("server", "dn", "msg=ready", serve+"4433 --cert /etc/pq5g/server.crt --key /etc/pq5g/server.key"),
		process("reference", "dn", "msg=ready", serve+"4434 --signature ECDSA-P256,ML-DSA-44,ML-DSA-87,SLH-DSA-SHA2-128f"),
		process("ue", "gnb", "holding", "gnb --config /etc/pq5g/node.json --sctp {sctp} --tun-namespaces --procedures register,session,hold"),
	}
	// Ten segments (RFC 6928), each less the headers of IP, TCP and its timestamps.
	window := 10 * (a.Plan.UEMTU - 52)
	a.criteria = []criterion{
		{"The server's key exchange, signature and chain are post-quantum, and the chain leads to dn/root.crt", postQuantumThroughout},
		{fmt.Sprintf("Its part of the handshake is at most %d bytes", window), func(ctx context.Context, h lab.Held, _ string) (results.Verdict, error) {
			bench, err := scan[document.Bench](ctx, h, "bench", "--group", hybrid, "--mode", "single")
			if err != nil || len(bench.Results) == 0 || bench.Results[0].OK == 0 {
				return verdictOf(false, "no handshake"), context.Cause(ctx)
			}
			n := bench.Results[0].Samples[0].BytesReceived
			return verdictOf(n <= window, "%d bytes", n), nil
		}},
	}
	return nil
}

// scan runs beside the server, so that no verdict depends on the radio's losses.
func scan[T document.Bench | document.Validation](ctx context.Context, h lab.Held, args ...string) (doc T, err error) {
	var printed bytes.Buffer
	if err := h.Run(ctx, blueprint.Command{Node: "upf", Argv: slices.Concat([]string{"pq5g"}, args, []string{"--format", "json", shop})}, &printed); err != nil {
		return doc, err
	}
	return doc, json.Unmarshal(printed.Bytes(), &doc)
}

func postQuantumThroughout(ctx context.Context, h lab.Held, _ string) (results.Verdict, error) {
	found, err := scan[document.Validation](ctx, h, "validate", "--ca", blueprint.LabDir+"/dn/root.crt")
	if err != nil || len(found.Targets) == 0 || found.Targets[0].Level == nil {
		return verdictOf(false, "no handshake"), context.Cause(ctx)
	}
	t := found.Targets[0]
	passes := func(id string) bool {
		return slices.ContainsFunc(t.Checks, func(c document.Check) bool { return c.ID == id && c.Verdict == document.Pass })
	}
	trusted := t.Evidence.Chain.Trusted
	sound := trusted != nil && *trusted && passes("pq_cert_chain_classical") && passes("tls_cert_not_self_signed")
	return verdictOf(*t.Level == document.FullPQ && sound, "%s, with %s", *t.Level, t.Evidence.Signature.NegotiatedScheme), nil
}
