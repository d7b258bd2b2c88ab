package main

import (
	"context"
	"io"
	"regexp"
	"strings"
	"testing"

	"pq5g/internal/document"
	"pq5g/internal/fault"
)

// A gNB's file is loaded and checked, and interrupted before it opens a socket.
func TestEmulateCommand(t *testing.T) {
	config := writeNamed(t, "gnb.yaml", gnbConfig)
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()

	for _, c := range []struct {
		args   []string
		class  fault.Class
		output string
	}{
		{[]string{"gnb"}, fault.Failed, `(?s)^0 of 1 UEs completed.*\n1 +ng-setup .*: not started: interrupted\n$`},
		{[]string{"gnb", "--format", "json"}, fault.Failed, `(?s)^\{.*"ng_setup_ms": null.*"legs": \[\].*"error": "interrupted".*\n\}\n$`},
		{[]string{"gnb", "--sctp", "tcp"}, fault.BadInput, `^$`},
		{[]string{"amf", "--format", "json"}, fault.BadInput, `^$`},
	} {
		var out strings.Builder
		if err := execute(interrupted, &out, io.Discard, append([]string{"emulate", "--config", config}, c.args...)...); fault.Of(err) != c.class || !regexp.MustCompile(c.output).MatchString(out.String()) {
			t.Errorf("%s: %v\n%s", c.args, err, &out)
		}
	}
}

func TestPrintCallShowsFailuresBesideTimes(t *testing.T) {
	call := document.Call{NGSetupMS: new(1.0), UEs: []document.UE{
		{SUPI: "first", FailedLeg: document.LegSecurityMode, Error: "a\x1b[2Jb"},
		{SUPI: "second", FailedLeg: document.LegPaging, Cause: document.CauseTimeout, Error: "late"},
		{SUPI: "third", FailedLeg: document.LegPaging, Cause: document.CauseTimeout, Error: "later"},
	}}
	for i := range 500 {
		ms := float64(i + 1)
		legs := []document.Leg{{Name: document.LegRegistration, MS: ms}, {Name: document.LegSession, MS: ms}, {Name: document.LegIdle, MS: ms}}
		switch {
		case i == 499:
			legs = legs[:1]
		case i >= 99:
			legs = legs[:2]
		}
		call.UEs = append(call.UEs, document.UE{Legs: legs})
	}
	var out strings.Builder
	wantTable(t, &out, printCall(&out, call),
		"500 of 503 UEs",
		"\nsecurity-mode 0 1 - - - -\nregistration 500 1 250.00 475.00 495.00 500.00\npdu-session 499 0 250.00 475.00 - 499.00\nidle 99 0 50.00 - - 99.00\npaging 0 2 ",
		"\n2 paging timeout second: late\n1 security-mode - first: a\\x1b[2Jb\n",
	)
}

func wantTable(t *testing.T, out *strings.Builder, err error, wants ...string) {
	t.Helper()
	text := regexp.MustCompile(` +`).ReplaceAllString(out.String(), " ")
	for _, want := range wants {
		if err != nil || !strings.Contains(text, want) {
			t.Errorf("%v: want %q in\n%s", err, want, out)
		}
	}
}

func TestPrintCallKeepsTheOrderOfAUPFsTest(t *testing.T) {
	var out strings.Builder
	err := printCall(&out, document.Call{AssociationMS: new(1.0), UEs: []document.UE{
		{Legs: []document.Leg{{Name: document.LegN4Deletion, MS: 1}}, FailedLeg: document.LegRoundTrip},
		{Legs: []document.Leg{{Name: document.LegN4Report, MS: 2}}},
	}})
	wantTable(t, &out, err, "\nround-trip 0 1 - - - -\nn4-report 1 0 2.00 - - 2.00\nn4-deletion 1 0 ")
}

func TestTextShowsWhatAHoldLeftAndTheE2Loop(t *testing.T) {
	e2 := &document.E2{
		Nodes: []document.E2Node{{Node: "a", E2Counts: document.E2Counts{Setups: 1, Indications: 4, Controls: 3, Unanswered: 1}}, {Node: "b", Error: "x\x1b"}},
		Loops: []document.E2Loop{{Node: "a", MS: 9}, {Node: "a", MS: 1}, {Node: "a", MS: 2}},
	}
	const loops = "\na 1 4 3 1 0 2.00 - 9.00\nb 0 0 0 0 0 - - -\nb: x\\x1b\n"
	var gnb, ric strings.Builder
	hold := document.Phase{Procedure: "hold", OK: 5, Seconds: 1, PerSecond: 5, Registered: 4, Sessions: 3}
	wantTable(t, &gnb, printCall(&gnb, document.Call{Phases: []document.Phase{hold}, E2: e2}), "\nhold 5 0 1.000 5.0 4 3\n", loops)
	wantTable(t, &ric, printFunction(&ric, document.Function{E2: e2}), loops)
}
