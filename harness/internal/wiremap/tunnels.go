package wiremap

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pq5g/harness/internal/plan"
	"pq5g/internal/document"
)

func between(l plan.Link, a, b netip.Addr) bool { return a != b && l.Crosses(a) && l.Crosses(b) }

func (r *reading) tunnels() []Link {
	planned, capture := r.manifest.Links, plan.PcapPath(plan.TransitWatch)
	esp, inClear := make([]uint64, len(planned)), make([]uint64, len(planned))
	for p := range r.Packets(capture) {
		for i, l := range planned {
			if l.Carries(p.From, p.To) && !p.IsESP() {
				inClear[i]++
			} else if p.IsESP() && between(l, p.From, p.To) {
				esp[i]++
			}
		}
	}
	links := []Link{}
	for i, p := range planned {
		l := Link{Interface: p.Name, From: p.Initiator.Node, To: p.Responder.Node}
		if r.Has(capture) {
			l.Packets, l.ClearPackets = &esp[i], &inClear[i]
		}
		if r.Agreement != nil {
			l.ClearPackets = new(max(inClear[i], r.Agreement.InClear[p.Name]))
		}
		sessions := slices.DeleteFunc(slices.Clone(r.Transit.Sessions), func(s document.Session) bool {
			return s.Protocol != document.ProtocolIKEv2 || !s.FromDaemon() || !between(p, plan.Host(s.Client), plan.Host(s.Server))
		})
		l.explainTunnel(l.weigh(sessions, func(document.Session) Protection { return Hybrid }), p.Protocol)
		l.noteRefusal(sessions)
		links = append(links, l)
	}
	return links
}

func (l *Link) explainTunnel(s *document.Session, protocol string) {
	switch l.Protection {
	case Unseen:
		l.Explanation = "No key exchange has been seen to complete."
	case Hybrid:
		l.Offered = offeredIKE(s.IKE)
		l.Explanation = fmt.Sprintf("IKEv2 agreed on %s, which is post-quantum. IKE encrypts its authentication, so the wire cannot show more than hybrid.", l.KeyExchange)
		if s.PPKAnnounced {
			l.Explanation += " Both ends announced a post-quantum preshared key."
		}
		if l.Sessions.Undecided > 0 {
			l.Explanation += fmt.Sprintf(" The wire does not tell the key exchange of %d more SAs, as of any that is rekeyed.", l.Sessions.Undecided)
		}
	default:
		l.Offered = offeredIKE(s.IKE)
		l.explainWeak(s)
	}
	if l.ClearPackets == nil || *l.ClearPackets == 0 {
		return
	}
	l.Explanation = fmt.Sprintf("%d packets between the ends of this %s link crossed the transit network in clear, where anyone on the path can read them. ", *l.ClearPackets, protocol)
	if s == nil || l.Protection == Refused {
		l.Explanation += "No tunnel was seen to come up."
	} else {
		l.Explanation += fmt.Sprintf("A tunnel did come up, with %s, but they went past it.", l.KeyExchange)
	}
	l.Protection, l.Suspect = Cleartext, s != nil
}

// offeredIKE words the key exchanges of an offer, as "X25519 + ML-KEM-768 (optional)".
func offeredIKE(offer *document.WireIKE) string {
	const firstKind, lastKind, extendedSequence = 4, 12, 5 // of transforms (RFC 9370 2.2.1)
	var proposals []string
	for _, p := range cmp.Or(offer, new(document.WireIKE)).Offered {
		var rounds []string
		for kind := uint8(firstKind); kind <= lastKind; kind++ {
			var methods []string
			optional := ""
			for _, t := range p.Transforms {
				if t.Type == kind && t.ID == 0 {
					optional = " (optional)"
				} else if t.Type == kind && kind != extendedSequence {
					methods = append(methods, t.Name)
				}
			}
			if methods != nil {
				rounds = append(rounds, strings.Join(methods, "/")+optional)
			}
		}
		proposals = append(proposals, strings.Join(rounds, " + "))
	}
	return cmp.Or(strings.Join(slices.Compact(proposals), ", or "), "what was not seen")
}
