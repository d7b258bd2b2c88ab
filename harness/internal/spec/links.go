package spec

import (
	"maps"
	"slices"
	"strings"

	"pq5g/internal/ike"
)

// Transport is the routed network that carries the links.
type Transport struct {
	MTU int `json:"mtu"`
}

// Links says how each reference point is protected, and what lies on its path.
type Links struct {
	N2 Link `json:"n2"`
	N3 Link `json:"n3"`
	N4 Link `json:"n4"`
	E2 Link `json:"e2"` // unused unless the lab has a RIC
}

// LinkNames lists the reference points that a lab can have.
func LinkNames() []string { return []string{"n2", "n3", "n4", "e2"} }

// LinkNames lists the reference points of this lab.
func (t *Topology) LinkNames() []string {
	external := t.Core.Kind == External
	return slices.DeleteFunc(LinkNames(), func(name string) bool {
		return name == "e2" && !t.E2.Enabled || external && (name == "n4" || t.Core.AMF == "")
	})
}

// ByName takes one of LinkNames.
func (l Links) ByName(name string) Link {
	return map[string]Link{"n2": l.N2, "n3": l.N3, "n4": l.N4, "e2": l.E2}[name]
}

// Link is the protection and the path of one reference point.
type Link struct {
	IPsec             bool   `json:"ipsec"`
	Proposal          string `json:"proposal"`
	ResponderProposal string `json:"responder_proposal"`
	ESP               string `json:"esp"`
	PPK               bool   `json:"ppk"`
	// Bypass gives the tunnel other addresses than the link's, so that it is up and sound while the link runs in clear.
	Bypass bool `json:"bypass,omitempty"`
	Shape
	// PathMTU is the transport's where it is 0.
	PathMTU int `json:"path_mtu,omitempty"`
}

// OffersPQ reports whether either end offers ML-KEM. Such a link must come up post-quantum.
func (l Link) OffersPQ() bool {
	offered, _ := ike.CheckProposals(l.Proposal+","+l.ResponderProposal, true) // checked on loading
	return slices.ContainsFunc(offered, func(k ike.KeyExchange) bool { return k.PostQuantum })
}

// ResponderTakes says whether the responder agrees to ML-KEM, and whether it agrees to go without.
func (l Link) ResponderTakes() (postQuantum, classical bool) {
	for proposal := range strings.SplitSeq(l.ResponderProposal, ",") {
		// An exchange can be classical if one of its methods is, or is "none". The first exchange has no prefix.
		exchanges := map[string]bool{}
		for word := range strings.SplitSeq(strings.TrimSpace(proposal), "-") {
			split := strings.Index(word, "_") + 1
			prefix, keyword := word[:split], word[split:]
			if k, ok := ike.FindKeyExchange(func(k ike.KeyExchange) bool { return k.Keyword == keyword }); ok || keyword == "none" {
				exchanges[prefix], postQuantum = exchanges[prefix] || !k.PostQuantum, postQuantum || k.PostQuantum
			}
		}
		classical = classical || !slices.Contains(slices.Collect(maps.Values(exchanges)), false)
	}
	return postQuantum, classical
}

// Sound reports whether a link's tunnel has all that the IPsec checks ask for: ML-KEM, a PPK and AEAD ciphers.
func (l Link) Sound() bool {
	return l.OffersPQ() && l.PPK && allAEAD(l.Proposal+","+l.ResponderProposal+","+l.ESP)
}

// minMTU is the least that IPv6 allows, and so the least that operators meet.
const minMTU = 1280

func (l *Link) check(c *checker, path string, transportMTU int) {
	proposals := func(key string, text *string, forIKE bool) {
		if _, err := ike.CheckProposals(*text, forIKE); err != nil {
			c.failf(path+"."+key, "%w", err)
		}
		*text = strings.Join(strings.Fields(*text), " ") // a block scalar ends in a line break
	}
	proposals("proposal", &l.Proposal, true)
	proposals("esp", &l.ESP, false)
	if l.ResponderProposal == "" {
		l.ResponderProposal = l.Proposal
	} else {
		proposals("responder_proposal", &l.ResponderProposal, true)
	}
	if l.Bypass && !l.IPsec {
		c.failf(path+".bypass", "there is no tunnel to bypass, as ipsec is false")
	}
	l.Shape.check(c, path)
	if c.src.Has(path + ".path_mtu") {
		c.between(path+".path_mtu", l.PathMTU, minMTU, max(minMTU, transportMTU))
	}
}
