package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"pq5g/internal/document"
)

// validationView prints a validation for a terminal. Details come first, so that the verdicts stay on the screen.
type validationView struct{ verbose bool }

func (v *validationView) print(w io.Writer, doc *document.Validation) error {
	var out page
	judged := slices.DeleteFunc(slices.Clone(doc.Targets), func(t document.Target) bool { return t.Evidence == nil })
	if v.verbose || len(doc.Targets) == 1 {
		for _, t := range judged {
			out.inventory(t)
			if v.verbose {
				out.everyCheck(t)
			}
		}
	}
	out.findings(slices.DeleteFunc(slices.Clone(doc.Targets), func(t document.Target) bool { return len(t.Checks) == 0 }))
	if v.verbose || len(doc.Targets) == 1 {
		for _, t := range judged {
			out.trail(t)
		}
	}
	out.verdicts(doc.Targets)
	_, err := io.WriteString(w, out.String())
	return err
}

func (p *page) inventory(t document.Target) {
	p.paragraph("", t.Name())
	field := func(name string, values ...string) {
		if len(values) > 0 {
			p.paragraph(fmt.Sprintf("  %-16s", name), strings.Join(values, " "))
		}
	}
	field("Versions", t.AcceptedVersions...)
	if t.Evidence.TLSVersion == "1.3" {
		field("Groups", slices.Concat(t.AcceptedGroups, t.OtherGroups)...)
	}
	field("Signatures", t.AcceptedSignatures...)
	for _, version := range t.AcceptedVersions {
		var names []string
		for _, c := range t.AcceptedCiphers {
			if c.Version == version {
				names = append(names, strings.TrimPrefix(c.Name, "TLS_"))
			}
		}
		field("Ciphers "+version, names...)
	}
	field("Older groups", t.LegacyGroups...)
	field("Older schemes", t.LegacySignatures...)
	if t.Preferred != nil {
		field("Prefers", preferenceText(t.Preferred.Group, t.Preferred.Signature, t.Preferred.Cipher))
	}
	for _, c := range t.EveryCertificate() {
		field("Certificate", fmt.Sprintf("%s: %s, signed with %s, until %s", c.Subject, c.KeyAlgorithm, c.SignatureAlgorithm, c.NotAfter.Format("2006-01-02")))
	}
	for _, list := range t.Incomplete {
		field("Incomplete", list)
	}
	rows := [][]string{{"CLIENT", "GETS"}}
	for _, c := range t.Clients {
		rows = append(rows, []string{c.Client, clientText(c)})
	}
	p.WriteString("\n")
	p.table("  ", rows)
	p.WriteString("\n")
}

func preferenceText(preferences ...*document.Preference) string {
	var texts []string
	for _, p := range preferences {
		switch {
		case p == nil:
		case p.Name == p.Reversed:
			texts = append(texts, p.Name)
		default:
			texts = append(texts, p.Name+" (by the client's order)")
		}
	}
	return strings.Join(texts, ", ")
}

func clientText(c document.ClientOutcome) string {
	switch {
	case c.Connects == nil:
		return "unknown: " + c.Error
	case !*c.Connects:
		return "no connection: " + c.Error
	}
	parts := slices.DeleteFunc([]string{"TLS " + c.TLSVersion, c.Group, c.Signature, c.Cipher}, func(s string) bool { return s == "" })
	return fmt.Sprintf("%s: %s", c.Level, strings.Join(parts, ", "))
}

func (p *page) everyCheck(t document.Target) {
	rows := [][]string{{"CHECK", "VERDICT", "SEVERITY", "ACTUAL"}}
	for _, c := range t.Checks {
		rows = append(rows, []string{c.ID, string(c.Verdict), string(c.Severity), c.Actual})
	}
	p.table("  ", rows)
	p.WriteString("\n")
}

// finding is a check that failed or was not settled, with the targets that have it.
type finding struct {
	document.Check
	addresses []string
}

// findings lists each check once, the gravest first, with what was seen on the first target that has it.
func (p *page) findings(targets []document.Target) {
	var all []*finding
	for _, t := range targets {
		for _, c := range t.Checks {
			if c.Verdict != document.Fail && c.Verdict != document.Inconclusive {
				continue
			}
			i := slices.IndexFunc(all, func(f *finding) bool { return f.ID == c.ID && f.Verdict == c.Verdict })
			if i < 0 {
				i, all = len(all), append(all, &finding{Check: c})
			}
			all[i].addresses = append(all[i].addresses, t.Name())
		}
	}
	order := []string{string(document.Critical), string(document.Warning), string(document.Inconclusive), "3GPP only", string(document.Notice)}
	slices.SortStableFunc(all, func(a, b *finding) int { return slices.Index(order, a.kind()) - slices.Index(order, b.kind()) })
	for _, f := range all {
		indent := strings.Repeat(" ", 14)
		p.paragraph(fmt.Sprintf("%-14s", f.kind()), f.heading(len(targets)))
		p.paragraph(indent, f.Actual)
		if f.Fix != "" {
			p.paragraph(indent+"Fix: ", f.Fix)
		}
	}
	if len(all) > 0 {
		p.WriteString("\n")
	}
}

func (f *finding) kind() string {
	switch {
	case f.Verdict == document.Inconclusive:
		return string(f.Verdict)
	case f.ConformanceOnly:
		return "3GPP only"
	}
	return string(f.Severity)
}

func (f *finding) heading(targets int) string {
	text := f.ID + " (" + f.Citation + ")"
	if f.Cap != "" {
		text += ", caps the grade at " + string(f.Cap)
	}
	switch n := len(f.addresses); {
	case targets == 1:
		return text
	case n == 1:
		return text + ", on " + f.addresses[0]
	}
	return fmt.Sprintf("%s, on %s and %d more", text, f.addresses[0], len(f.addresses)-1)
}

// trail has a line for each grade at which something holds the target, and one for what breaks conformance.
func (p *page) trail(t document.Target) {
	p.paragraph("", fmt.Sprintf("%s has the grade %s", t.Name(), *t.Grade))
	for _, limit := range document.Grades() {
		var ids []string
		for _, d := range t.Trail {
			if d.Cap == limit && d.Verdict == document.Fail {
				ids = append(ids, d.ID)
			} else if d.Cap == limit {
				ids = append(ids, d.ID+"?")
			}
		}
		if len(ids) > 0 && limit != document.GradeAPlus {
			p.paragraph(fmt.Sprintf("  %-12s", "At best "+limit), strings.Join(ids, " "))
		}
	}
	if t.Conformance != nil && len(t.Conformance.Failed) > 0 {
		p.paragraph(fmt.Sprintf("  %-12s", "Fails 3GPP"), strings.Join(t.Conformance.Failed, " "))
	}
	p.WriteString("\n")
}

func (p *page) verdicts(targets []document.Target) {
	rows := [][]string{{"TARGET", "GRADE", "LEVEL", "3GPP", "GROUP", "SIGNATURE", "CHAIN", "CLIENT CERT", "PASSED"}}
	var notes []string
	for _, t := range targets {
		e, conformance := t.Evidence, ""
		if t.Conformance != nil {
			conformance = string(t.Conformance.Verdict)
		}
		if e == nil {
			rows = append(rows, []string{t.Name(), "", "error", conformance, "", "", "", "", ""})
			continue
		}
		grade := string(*t.Grade)
		if t.GradeAtBest != "" {
			d := t.Trail[slices.IndexFunc(t.Trail, func(d document.Deduction) bool { return d.Cap == *t.Grade })]
			grade += " to " + string(t.GradeAtBest)
			notes = append(notes, fmt.Sprintf("%s counts as %s, since %s is not settled: %s", t.Name(), *t.Grade, d.ID, d.Reason))
		}
		if len(t.InconclusiveGroups) > 0 {
			notes = append(notes, t.Name()+" neither accepted nor refused "+strings.Join(t.InconclusiveGroups, " "))
		}
		rows = append(rows, []string{
			t.Name(), grade, string(e.SecurityLevel), conformance, e.KEX.NegotiatedGroup, e.Signature.NegotiatedScheme,
			chainCell(e.Chain), clientCertificateCell(t.MutualTLS), passedCell(t.Checks),
		})
	}
	p.table("", rows)
	for _, note := range notes {
		p.paragraph("Note: ", note)
	}
}

func chainCell(c document.ChainEvidence) string {
	switch {
	case c.Trusted == nil:
		return "unchecked"
	case *c.Trusted:
		return "trusted"
	}
	return "untrusted"
}

func clientCertificateCell(m *document.MutualTLS) string {
	switch {
	case !m.Requested:
		return "not asked"
	case m.Verified != nil && !*m.Verified:
		return "unverified"
	case m.Required == nil:
		return "asked"
	case *m.Required:
		return "required"
	}
	return "optional"
}

// passedCell leaves out the checks that were skipped or only report.
func passedCell(checks []document.Check) string {
	count := map[document.Verdict]int{}
	for _, c := range checks {
		count[c.Verdict]++
	}
	return fmt.Sprintf("%d/%d", count[document.Pass], count[document.Pass]+count[document.Fail]+count[document.Inconclusive])
}
