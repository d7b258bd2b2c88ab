package amf

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/free5gc/ngap/ie"
	"github.com/free5gc/ngap/message"

	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/ngap"
)

const (
	// maxLinks bounds what one gNB can make the AMF hold.
	maxLinks = 1 << 17
	// releaseTimeout is how long a gNB has to confirm that it has released a UE.
	releaseTimeout = 5 * time.Second
	// noRANID stands for that of a handover's target until it has answered.
	noRANID = -1
)

// link is a UE-associated logical NG connection.
type link struct {
	gnb    *association
	stream uint16
	amfID  int64
	ranID  atomic.Int64
	owner  atomic.Pointer[ue]
	closed atomic.Bool

	// The rest is the owner's.
	area       ident.TAI
	hasContext bool        // the gNB has the UE's keys
	releasing  *time.Timer // runs once the release has been commanded
}

func (l *link) amfUE() *ie.AMFUENGAPID { return &ie.AMFUENGAPID{Value: l.amfID} }
func (l *link) ranUE() *ie.RANUENGAPID { return &ie.RANUENGAPID{Value: l.ranID.Load()} }

func (l *link) send(m message.Message) {
	if !l.closed.Load() {
		l.gnb.send(l.stream, m)
	}
}

// locate notes where the UE is, if the gNB has said so.
func (l *link) locate(at *ie.UserLocationInformation) {
	if at == nil {
		return
	}
	switch at := at.Choice.(type) {
	case *ie.UserLocationInformationNR:
		l.area = ngap.TAI(at.TAI.PLMNIdentity, at.TAI.TAC)
	case *ie.UserLocationInformationEUTRA:
		l.area = ngap.TAI(at.TAI.PLMNIdentity, at.TAI.TAC)
	}
}

func (a *amf) newLinkID() int64 { return int64(a.serial.Add(1)) }

// connect makes a link.
func (g *association) connect(owner *ue, amfID, ranID int64, stream uint16) (*link, error) {
	l := &link{gnb: g, stream: stream, amfID: amfID}
	l.owner.Store(owner)
	l.ranID.Store(noRANID)
	overload := ngap.MiscCause(ie.CauseMiscPresentControlProcessingOverload)
	g.mu.Lock()
	var err error
	switch {
	case g.node.Load() == nil:
		err = refusef(incompatible(), "the gNB is gone")
	case len(g.own) >= maxLinks || g.links[amfID] != nil:
		err = refusef(overload, "the gNB already has %d UEs", len(g.own))
	default:
		g.links[amfID], g.own[l] = l, struct{}{}
	}
	g.mu.Unlock()
	if err == nil && ranID != noRANID {
		l.bind(ranID)
	}
	return l, err
}

// bind gives a link the gNB's identifier. A gNB that uses one again has forgotten its earlier UE.
func (l *link) bind(ranID int64) {
	g := l.gnb
	g.mu.Lock()
	earlier := g.byRAN[ranID]
	if !l.closed.Load() {
		l.ranID.Store(ranID)
		g.byRAN[ranID] = l
	}
	g.mu.Unlock()
	if earlier != nil {
		earlier.lose("the gNB gave its identifier to another")
	}
}

// close forgets a link, and reports whether it was open.
func (l *link) close() bool {
	g := l.gnb
	g.mu.Lock()
	defer g.mu.Unlock()
	if l.closed.Swap(true) {
		return false
	}
	delete(g.links, l.amfID)
	delete(g.own, l)
	if g.byRAN[l.ranID.Load()] == l {
		delete(g.byRAN, l.ranID.Load())
	}
	return true
}

// lose closes a link without a word to the gNB, and tells its owner.
func (l *link) lose(reason string) {
	if l.close() {
		l.owner.Load().post(event{from: l, lost: reason})
	}
}

func (g *association) loseAll(reason string) {
	g.mu.Lock()
	all := slices.Collect(maps.Keys(g.own))
	g.mu.Unlock()
	for _, l := range all {
		l.lose(reason)
	}
}

// named returns the gNB's link with the first identifier that is not nil, or nil.
func (g *association) named(amfID *ie.AMFUENGAPID, ranID *ie.RANUENGAPID) *link {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case amfID != nil:
		if l := g.links[amfID.Value]; l != nil && l.gnb == g {
			return l
		}
	case ranID != nil:
		return g.byRAN[ranID.Value]
	}
	return nil
}

// find returns the link of a message, whose identifiers must agree (TS 38.413 10.6).
func (g *association) find(m message.Message) (*link, error) {
	amfID, ranID := addressee(m)
	l := g.named(amfID, ranID)
	if l == nil {
		return nil, refusef(ngap.RadioCause(ie.CauseRadioNetworkPresentUnknownLocalUENGAPID), "%s for an unknown UE", ngap.Name(m))
	}
	if _, first := m.(*message.HandoverRequestAcknowledge); first && ranID != nil && l.ranID.Load() == noRANID {
		l.bind(ranID.Value)
	}
	if ranID != nil && l.ranID.Load() != noRANID && ranID.Value != l.ranID.Load() {
		return nil, refusef(ngap.RadioCause(ie.CauseRadioNetworkPresentInconsistentRemoteUENGAPID), "%s with another UE's RAN UE NGAP ID", ngap.Name(m))
	}
	return l, nil
}

// release commands the gNB to forget the UE (TS 38.413 8.3.3). The link lasts until the gNB confirms.
func (l *link) release(cause *ie.Cause) {
	if l.closed.Load() || l.releasing != nil {
		return
	}
	ids := &ie.UENGAPIDs{Choice: &ie.UENGAPIDPair{AMFUENGAPID: l.amfUE(), RANUENGAPID: l.ranUE()}}
	if l.ranID.Load() == noRANID {
		ids.Choice = l.amfUE()
	}
	l.releasing = time.AfterFunc(releaseTimeout, func() { l.lose("the gNB did not confirm its release") })
	l.send(&message.UEContextReleaseCommand{UENGAPIDs: ids, Cause: cause})
}
