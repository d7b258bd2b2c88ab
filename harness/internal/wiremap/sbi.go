package wiremap

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pq5g/harness/internal/dissect"
	"pq5g/harness/internal/plan"
	"pq5g/internal/algo"
	"pq5g/internal/document"
)

// talk is what one function began with another.
type talk struct {
	sessions     []document.Session
	inTLS, plain uint64 // packets
}

func (r *reading) sbi() (links []Link) {
	talks := map[[2]string]*talk{}
	of := func(client, server string) *talk {
		pair := [2]string{plan.RoleAt(r.manifest.Functions, client), plan.RoleAt(r.manifest.Functions, server)}
		if pair[0] == "" || pair[1] == "" {
			return new(talk)
		}
		talks[pair] = cmp.Or(talks[pair], new(talk))
		return talks[pair]
	}
	for _, s := range r.SBI.Sessions {
		t := of(s.Client, s.Server)
		t.sessions = append(t.sessions, s)
	}
	connections, capture := dissect.Connections{Keys: r.Keys()}, plan.PcapPath(plan.SBIWatch)
	for p := range r.Packets(capture) {
		if scanner := plan.ScannerAddress(r.manifest.Topology); p.From != scanner && p.To != scanner {
			connections.Add(p)
		}
	}
	signatures := map[string]*algo.Signature{}
	for _, c := range connections.All {
		if c.Plain {
			of(c.Client.String(), c.Server.String()).plain += c.Packets
		} else if c.Random != "" {
			of(c.Client.String(), c.Server.String()).inTLS += c.Packets
			signatures[c.Random] = algo.SignatureByID(c.Scheme)
		}
	}
	for _, pair := range slices.SortedFunc(maps.Keys(talks), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		t, l := talks[pair], Link{Interface: "sbi", From: pair[0], To: pair[1]}
		if r.Has(capture) {
			l.Packets, l.ClearPackets = &t.inTLS, &t.plain
		}
		s := l.weigh(t.sessions, func(s document.Session) Protection {
			if signed := signatures[s.ClientRandom]; signed != nil && signed.PostQuantum() {
				return Full
			}
			return Hybrid
		})
		if s != nil {
			if l.Offered = offeredTLS(*s); signatures[s.ClientRandom] != nil {
				l.Signature = signatures[s.ClientRandom].Name
			}
		}
		l.explainTLS(s, t.plain)
		l.noteRefusal(t.sessions)
		links = append(links, l)
	}
	return links
}

func (l *Link) explainTLS(s *document.Session, plain uint64) {
	switch {
	case plain > 0:
		l.Protection, l.Explanation = Cleartext, fmt.Sprintf("%d packets crossed the switch without TLS, where anyone on the path can read them.", plain)
	case l.Protection == Unseen:
		l.Explanation = "No key exchange has been seen to complete."
	case l.Protection == Full:
		l.Explanation = fmt.Sprintf("TLS agreed on %s, and the %s signed with %s. Both are post-quantum. The signature was read with the lab's key log.", l.KeyExchange, title(l.To), l.Signature)
	case l.Protection == Hybrid && l.Signature != "":
		l.Explanation = fmt.Sprintf("TLS agreed on %s, which is post-quantum, but the %s signed with %s, which is not.", l.KeyExchange, title(l.To), l.Signature)
	case l.Protection == Hybrid:
		l.Explanation = fmt.Sprintf("TLS agreed on %s, which is post-quantum. The signature could not be read, so the link is at least hybrid.", l.KeyExchange)
	default:
		l.explainWeak(s)
	}
}

// offeredTLS cannot tell the dialects of one code point apart, unless the server took it.
func offeredTLS(s document.Session) string {
	var names []string
	for _, id := range cmp.Or(s.Offer, new(document.WireOffer)).Groups {
		switch group := algo.GroupByID(id); {
		case id == s.GroupID:
			names = append(names, keyExchange(s))
		case group != nil:
			names = append(names, group.Name)
		default:
			names = append(names, fmt.Sprintf("0x%04X", id))
		}
	}
	return cmp.Or(strings.Join(names, " or "), "what was not seen")
}
