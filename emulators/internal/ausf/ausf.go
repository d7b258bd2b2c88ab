// Package ausf authenticates UEs for the home network (TS 29.509).
package ausf

import (
	"cmp"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/google/uuid"

	"pq5g/emulators/internal/aka"
	"pq5g/emulators/internal/ident"
	"pq5g/emulators/internal/sbi"
)

// maxPending keeps abandoned challenges from piling up. One subscriber may have several: a request from a connection
// that has just ended can arrive after that of its successor.
const maxPending = 1 << 16

// pending is a challenge that awaits its answer.
type pending struct {
	supi, network   string
	xresStar, kausf []byte
}

type ausf struct {
	*sbi.Function
	udm sbi.Peer

	mu sync.Mutex
	// Once pending is full it becomes older, whose challenges are then forgotten.
	pending, older map[string]pending
}

// Mount makes f an AUSF.
func Mount(f *sbi.Function) {
	a := &ausf{Function: f, udm: f.Peer(sbi.AuthVectors, nil), pending: map[string]pending{}}
	const operation = "Nausf_UEAuthentication_Authenticate"
	f.Handle(operation, http.MethodPost, sbi.UEAuthentication, "/ue-authentications", a.challenge)
	f.Handle(operation, http.MethodPut, sbi.UEAuthentication, "/ue-authentications/{id}/5g-aka-confirmation", a.confirm)
}

// challenge runs steps 1 to 5 of TS 33.501 6.1.3.2.0.
func (a *ausf) challenge(r *sbi.Request) (sbi.Response, error) {
	var request sbi.AuthRequest
	if err := r.Decode(&request); err != nil {
		return sbi.Response{}, err
	}
	if request.Identity == "" {
		return sbi.Response{}, sbi.Incorrect("supiOrSuci is missing")
	}
	if request.Network != a.Network.PLMN.ServingNetworkName() {
		return sbi.Response{}, sbi.Problemf(http.StatusForbidden, "SERVING_NETWORK_NOT_AUTHORIZED", "%.100s is not %s", request.Network, a.Network.PLMN.ServingNetworkName())
	}
	var result sbi.AuthInfoResult
	path := "/" + url.PathEscape(request.Identity) + "/security-information/generate-auth-data"
	if err := a.udm.Send(r.Context(), http.MethodPost, path, sbi.AuthRequest{Network: request.Network, Resync: request.Resync, AUSF: a.Profile.ID}, &result); err != nil {
		return sbi.Response{}, sbi.During("Nudm_UEAuthentication_Get", err)
	}
	rand, randErr := ident.Hex("rand", result.Vector.RAND, 16)
	xresStar, resErr := ident.Hex("xresStar", result.Vector.XRESStar, 16)
	kausf, keyErr := ident.Hex("kausf", result.Vector.KAUSF, 32)
	if err := errors.Join(randErr, resErr, keyErr); err != nil {
		return sbi.Response{}, fmt.Errorf("the UDM's vector is not one of 5G-AKA: %w", err)
	}
	id := a.keep(pending{cmp.Or(result.SUPI, request.Identity), request.Network, xresStar, kausf})

	location := a.URI(sbi.UEAuthentication.Root() + "/ue-authentications/" + id)
	response := sbi.Created(location, sbi.AuthContext{
		Type:      sbi.AuthType5GAKA,
		Challenge: sbi.Challenge{RAND: result.Vector.RAND, AUTN: result.Vector.AUTN, HXRESStar: hex.EncodeToString(aka.HRESStar(rand, xresStar))},
		Links:     map[string]sbi.Links{"5g-aka": {{Href: location + "/5g-aka-confirmation"}}},
		Network:   request.Network,
	})
	response.Type = sbi.TypeHAL
	return response, nil
}

func (a *ausf) keep(p pending) (id string) {
	id = uuid.NewString()
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.pending) == maxPending {
		a.pending, a.older = map[string]pending{}, a.pending
	}
	a.pending[id] = p
	return id
}

// take hands out a challenge once.
func (a *ausf) take(id string) (pending, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p, ok := a.pending[id]
	if !ok {
		p, ok = a.older[id]
	}
	delete(a.pending, id)
	delete(a.older, id)
	return p, ok
}

// confirm runs steps 10 to 12, and tells the UDM (TS 33.501 6.1.4.1a).
func (a *ausf) confirm(r *sbi.Request) (sbi.Response, error) {
	var request sbi.Confirmation
	if err := r.Decode(&request); err != nil {
		return sbi.Response{}, err
	}
	p, ok := a.take(r.PathValue("id"))
	if !ok {
		return sbi.Response{}, sbi.Problemf(http.StatusNotFound, "CONTEXT_NOT_FOUND", "the challenge was answered, or is too old")
	}
	resStar, err := hex.DecodeString(request.RESStar)
	event := sbi.AuthEvent{
		AUSF: a.Profile.ID, Time: time.Now().UTC(), Type: sbi.AuthType5GAKA, Network: p.network,
		Success: err == nil && subtle.ConstantTimeCompare(resStar, p.xresStar) == 1,
	}
	if err := a.udm.Send(r.Context(), http.MethodPost, "/"+url.PathEscape(p.supi)+"/auth-events", event, nil); err != nil {
		return sbi.Response{}, sbi.During("Nudm_UEAuthentication_ResultConfirmation", err)
	}
	if !event.Success {
		a.Log.Warn("authentication failed", "supi", p.supi, "reason", "RES* is not the one expected")
		return sbi.OK(sbi.ConfirmationResult{Result: "AUTHENTICATION_FAILURE"}), nil
	}
	a.Log.Info("authenticated", "supi", p.supi)
	return sbi.OK(sbi.ConfirmationResult{Result: sbi.AuthSuccess, SUPI: p.supi, KSEAF: hex.EncodeToString(aka.KSEAF(p.kausf, p.network))}), nil
}
