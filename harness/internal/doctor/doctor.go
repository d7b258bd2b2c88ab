// Package doctor says what a host can do, and how to fix the rest. It changes nothing.
package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"pq5g/harness/internal/engine"
	"pq5g/internal/document"
)

// The statuses of a finding.
const (
	ok       = "ok"
	fallback = "fallback"
	setup    = "setup"
	unknown  = "unknown"
	missing  = "missing"
)

func finding(name, status, detail, fix string) document.Finding {
	return document.Finding{Name: name, Status: status, Detail: detail, Fix: fix}
}

// Examine tries each feature.
func Examine() document.Doctor {
	findings := examine()
	ready := !slices.ContainsFunc(findings, func(f document.Finding) bool { return f.Status == missing })
	return document.Doctor{Schema: document.DoctorSchema, Ready: ready, Findings: findings}
}

// composeRuntime has the status without where Docker or Compose is missing.
func composeRuntime(without string) document.Finding {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	docker := engine.Current()
	arch, err := docker.Architecture(ctx)
	if err == nil {
		_, err = docker.Compose(ctx)
	}
	if err != nil {
		lack, cure, _ := strings.Cut(err.Error(), ": ")
		return finding("compose", without, lack, "for compose, kind and real cores: "+strings.SplitN(cure, "\n", 2)[0])
	}
	return finding("compose", ok, "Docker on linux/"+arch+", with Compose", "")
}
