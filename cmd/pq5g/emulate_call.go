package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"pq5g/internal/document"
	"pq5g/internal/plaintext"
	"pq5g/internal/stats"
)

// printCall prints each leg's times beside its failures, and then the failures by cause.
func printCall(out io.Writer, call document.Call) error {
	var completed, sent, returned int
	for _, u := range call.UEs {
		if sent, returned = sent+u.PacketsSent, returned+u.PacketsReturned; u.FailedLeg == "" {
			completed++
		}
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%d of %d UEs completed, at most %d at once; ", completed, len(call.UEs), call.Concurrency)
	if sent > 0 {
		fmt.Fprintf(w, "%d of %d packets returned\n", returned, sent)
	} else {
		fmt.Fprintln(w, "no packet was sent")
	}
	if call.NGSetupMS != nil {
		fmt.Fprintf(w, "NG Setup took %.2f ms over %s SCTP\n", *call.NGSetupMS, call.SCTP)
	}
	if call.AssociationMS != nil {
		fmt.Fprintf(w, "The PFCP association took %.2f ms\n", *call.AssociationMS)
	}
	printCounts(w, call)
	if call.NGSetupMS != nil || call.AssociationMS != nil {
		printLegs(w, call)
	}
	printPhases(w, call)
	printE2(w, call.E2)
	printFailures(w, call.UEs)
	printFleet(w, call.Fleet, "UEs")
	return w.Flush()
}

// printPhases also says what the UEs had after each, which shows what the network took from them during a hold.
func printPhases(w io.Writer, call document.Call) {
	if len(call.Phases) == 0 {
		return
	}
	held := func(columns string) string {
		if call.AssociationMS != nil { // a UPF's test has no registrations, and does not count sessions
			return ""
		}
		return columns
	}
	fmt.Fprintln(w, "\nPROCEDURE\tOK\tFAILED\tSECONDS\tPER SECOND"+held("\tREGISTERED\tSESSIONS"))
	for _, p := range call.Phases {
		fmt.Fprintf(w, "%s\t%d\t%d\t%.3f\t%.1f%s\n", p.Procedure, p.OK, p.Failed, p.Seconds, p.PerSecond, held(fmt.Sprintf("\t%d\t%d", p.Registered, p.Sessions)))
	}
}

// printE2 prints each node's counts beside the times of its loops, and then its latest failure.
func printE2(w io.Writer, e2 *document.E2) {
	if e2 == nil || len(e2.Nodes) == 0 {
		return
	}
	loops := map[string][]float64{}
	for _, l := range e2.Loops {
		loops[l.Node] = append(loops[l.Node], l.MS)
	}
	fmt.Fprintln(w, "\nE2 NODE\tSETUPS\tINDICATIONS\tCONTROLS\tUNANSWERED\tFAILURES\tLOOP P50 MS\tP95 MS\tMAX MS")
	for _, n := range e2.Nodes {
		s := stats.Summarise(loops[n.Node])
		fmt.Fprintf(w, "%s\t%d\t%d\t%d\t%d\t%d\t%s\t%s\t%s\n", plaintext.Line(n.Node), n.Setups, n.Indications, n.Controls, n.Unanswered,
			n.Failures+n.ErrorIndications, legTime(s.Median), legTime(s.P95), legTime(s.Max))
	}
	for _, n := range e2.Nodes {
		if n.Error != "" {
			fmt.Fprintf(w, "%s: %s\n", plaintext.Line(n.Node), plaintext.Line(n.Error))
		}
	}
}

func legTime(ms *float64) string {
	if ms == nil {
		return "-"
	}
	return fmt.Sprintf("%.2f", *ms)
}

// printCounts prints what happened beside the legs, if anything did.
func printCounts(w io.Writer, call document.Call) {
	resynchronisations := 0
	for _, u := range call.UEs {
		resynchronisations += u.Resynchronisations
	}
	for _, c := range []struct {
		n    int
		what string
	}{
		{resynchronisations, "Sequence numbers resynchronised"},
		{call.Retransmissions, "NAS requests sent again"},
		{call.Reconnections, "Associations set up again"},
		{call.Returns, "Times that a UE left and came back"},
		{call.EndMarkers, "End markers received"},
		{call.EarlyPackets, "Packets lost before a new tunnel was open, and sent again"},
		{call.PagedPacketsLost, "Packets that caused a paging and were not delivered"},
		{call.PagingRetries, "Packets for an idle UE that brought no paging, and were sent again"},
		{call.StaleKeys, "Connections that got a stale K_gNB, which a real UE would refuse"},
		{call.ErrorIndications, "Error Indications sent"},
		{call.WrongPPID, "Messages of the AMF with a wrong PPID, accepted"},
		{call.WrongStream, "Messages of the AMF on a wrong SCTP stream, accepted"},
	} {
		if c.n > 0 {
			fmt.Fprintf(w, "%s: %d\n", c.what, c.n)
		}
	}
}

func printLegs(w io.Writer, call document.Call) {
	order, times, failed := document.Legs(), map[string][]float64{}, map[string]int{}
	if call.AssociationMS != nil {
		order = document.N4Legs()
	}
	for _, u := range call.UEs {
		for _, leg := range u.Legs {
			times[leg.Name] = append(times[leg.Name], leg.MS)
		}
		failed[u.FailedLeg]++
	}
	failed[document.LegRegistration] += failed[document.LegAuthentication] + failed[document.LegSecurityMode] + failed[document.LegContextSetup]
	few := false
	ms := func(v *float64) string {
		few = few || v == nil
		return legTime(v)
	}
	fmt.Fprintln(w, "\nLEG\tN\tFAILED\tP50 MS\tP95 MS\tP99 MS\tMAX MS")
	for _, leg := range order {
		if s := stats.Summarise(times[leg]); s.N+failed[leg] > 0 {
			fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\t%s\t%s\n", leg, s.N, failed[leg], ms(s.Median), ms(s.P95), ms(stats.Tail(times[leg], 99)), ms(s.Max))
		}
	}
	if few {
		fmt.Fprintln(w, "P95 needs 100 samples, and P99 500.")
	}
	if call.OfferedRate > 0 {
		fmt.Fprintf(w, "%g UEs a second were offered. Times count from each UE's scheduled start.\n", call.OfferedRate)
	}
}

// printFailures prints the most frequent first, each with the words of the first UE that had it.
func printFailures(w io.Writer, ues []document.UE) {
	type kind struct{ leg, cause string }
	groups := map[kind][]document.UE{}
	for _, u := range ues {
		if k := (kind{u.FailedLeg, cmp.Or(u.Cause, u.Error)}); u.FailedLeg != "" {
			groups[k] = append(groups[k], u)
		}
	}
	if len(groups) > 0 {
		fmt.Fprintln(w, "\nFAILED\tIN\tCAUSE\tTHE FIRST")
	}
	for _, k := range slices.SortedFunc(maps.Keys(groups), func(a, b kind) int {
		return cmp.Or(len(groups[b])-len(groups[a]), cmp.Compare(a.leg, b.leg), cmp.Compare(a.cause, b.cause))
	}) {
		first := groups[k][0]
		fmt.Fprintf(w, "%d\t%s\t%s\t%s: %s\n", len(groups[k]), k.leg, plaintext.Line(cmp.Or(first.Cause, "-")), cmp.Or(first.SUPI, first.Address), plaintext.Line(first.Error))
	}
}
