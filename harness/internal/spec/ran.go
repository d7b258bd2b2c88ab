package spec

import (
	"cmp"
	"fmt"

	"pq5g/internal/nodeconfig"
)

// GNBs are the lab's gNBs. They run in one node, and share its tunnels.
type GNBs struct {
	Count int `json:"count"`
}

// UEs is the load of a call.
type UEs struct {
	Count       int    `json:"count"`
	SUCI        string `json:"suci"`
	Concurrency int    `json:"concurrency"`
	Packets     int    `json:"packets"`
	TUN         bool   `json:"tun,omitempty"`
	SIMs
	Script
}

// Script is what the UEs of a call do, and how fast they arrive. A step's overrides the topology's, key by key.
type Script struct {
	Procedures  []nodeconfig.Procedure `json:"procedures,omitempty"`
	Rate        float64                `json:"rate,omitempty"`
	HoldSeconds float64                `json:"hold_seconds,omitempty"`
}

// Load is one call step in one topology, with nothing left to default.
type Load struct {
	UEs, GNBs int
	Script
}

// Load lays a step's keys over the topology's.
func (t *Topology) Load(s Step) Load {
	l := Load{cmp.Or(s.Count, t.UEs.Count), cmp.Or(s.GNBs, t.GNBs.Count), Script{
		Procedures: nodeconfig.DefaultProcedures(), Rate: cmp.Or(s.Rate, t.UEs.Rate), HoldSeconds: cmp.Or(s.HoldSeconds, t.UEs.HoldSeconds),
	}}
	for _, given := range [][]nodeconfig.Procedure{t.UEs.Procedures, s.Procedures} {
		if given != nil {
			l.Procedures = given
		}
	}
	return l
}

// Times counts how often the UEs go through a procedure.
func (l Load) Times(p nodeconfig.Procedure) (n int) {
	for _, q := range l.Procedures {
		if q == p {
			n++
		}
	}
	return n
}

const (
	maxUEs  = 100_000
	maxGNBs = 64
	// SmallPool is how many sessions a /16 has addresses for. A core from images gets no more, and ours a /14.
	SmallPool   = 65_000
	maxSessions = 260_000
)

// Sessions counts those of all UEs, on all slices.
func (t *Topology) Sessions() int { return t.UEs.Count * (1 + len(t.Network.Slices)) }

func (t *Topology) checkRAN(c *checker) {
	c.between("gnbs.count", t.GNBs.Count, 1, maxGNBs)
	c.between("ues.count", t.UEs.Count, 1, maxUEs)
	if oneOf(c, "ues.suci", &t.UEs.SUCI, "null", "profile-a", "profile-b") {
		t.checkSUCIKey(c)
	}
	c.between("ues.concurrency", t.UEs.Concurrency, 1, 1000)
	c.between("ues.packets", t.UEs.Packets, 1, 1000)
	most := maxSessions
	if t.Core.Kind == FromImages {
		most = SmallPool
	}
	if t.Sessions() > most && t.UEs.Count <= maxUEs {
		c.failf("ues.count", "with a session on each slice that is %d sessions, and the lab has addresses for %d", t.Sessions(), most)
	}
	if t.UEs.check(c, "ues") {
		checkOrder(c, "ues.procedures", t.Load(Step{}))
	}
}

// check reports whether the procedures are all known.
func (s *Script) check(c *checker, path string) bool {
	if c.src.Has(path+".rate") && (s.Rate != 0 || path != "ues") {
		c.within(path+".rate", s.Rate, 0.01, 1e6)
	}
	if c.src.Has(path + ".hold_seconds") {
		c.within(path+".hold_seconds", s.HoldSeconds, 0.001, 86400)
	}
	known := true
	for i := range s.Procedures {
		known = oneOf(c, fmt.Sprintf("%s.procedures.%d", path, i), &s.Procedures[i], nodeconfig.Procedures()...) && known
	}
	return known
}

func checkOrder(c *checker, path string, l Load) {
	if err := nodeconfig.CheckProcedures(l.Procedures, l.GNBs); err != nil {
		c.failf(path, "%w", err)
	}
}

func (s *Step) checkCall(c *checker, path string, t *Topology) {
	most := maxUEs
	if t != nil {
		most = t.UEs.Count // the core knows no more subscribers
	}
	if c.src.Has(path + ".count") {
		c.between(path+".count", s.Count, 1, most)
	}
	if c.src.Has(path + ".gnbs") {
		c.between(path+".gnbs", s.GNBs, 1, maxGNBs)
	}
	if c.src.Has(path + ".rekey_seconds") {
		c.within(path+".rekey_seconds", s.RekeySeconds, 1, 86400)
	}
	if !s.Script.check(c, path) || t == nil {
		return
	}
	l := t.Load(*s)
	checkOrder(c, path+".procedures", l)
	lasting := l.Times(nodeconfig.Hold) + l.Times(nodeconfig.Churn)
	switch {
	case lasting == 1:
	case s.Rekey:
		c.failf(path+".rekey", "the tunnels are rekeyed during the procedure hold or churn: have that once")
	case s.RekeySeconds > 0:
		c.failf(path+".rekey_seconds", "the tunnels are rekeyed during the procedure hold or churn: have that once")
	case s.NoGrowth:
		c.failf(path+".no_growth", "the processes are measured during the procedure hold or churn: have that once")
	}
	if lasting > 0 && l.HoldSeconds == 0 {
		c.failf(path+".hold_seconds", "missing; without it the procedure hold or churn would never end")
	}
}
