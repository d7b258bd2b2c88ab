package sbi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
)

// Peer is a service of another function, which is discovered when it is first called.
type Peer struct {
	f       *Function
	service Service
	nrf     endpoint
	query   url.Values
	search  string // query, encoded
}

// Peer names a service. The filter, which may be nil, narrows the search (TS 29.510 6.2.3.2.3.1).
func (f *Function) Peer(service Service, filter url.Values) Peer {
	query := url.Values{
		"target-nf-type":    {string(service.Kind)},
		"requester-nf-type": {string(f.Profile.Type)},
		"service-names":     {service.Name},
	}
	maps.Copy(query, filter)
	return Peer{f, service, f.nrf, query, query.Encode()}
}

// Via is p as another NRF knows it.
func (p Peer) Via(nrfURI string) (_ Peer, err error) {
	p.nrf, err = parseEndpoint(nrfURI)
	return p, err
}

// Do makes one call, and decodes the JSON of its answer into out unless that is nil or the answer is 204.
func (p Peer) Do(ctx context.Context, call Call, out any) (Reply, error) {
	return p.call(ctx, p.service, call, out)
}

func (p Peer) call(ctx context.Context, service Service, call Call, out any) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	key := p.nrf.address + "?" + p.search
	for retried := false; ; retried = true {
		to, cached, err := p.f.client.found.get(ctx, key, func() (endpoint, error) { return p.discover(ctx) })
		if err != nil {
			// The NRF's refusal must not pass for the peer's, so it is not wrapped.
			return Reply{}, fmt.Errorf("discovering the %s: %s", p.service.Kind, err.Error())
		}
		reply, err := p.f.exchange(ctx, to, service, call, out)
		p.f.logFailure(ctx, service, call, err)
		if !errors.Is(err, errUnreachable) {
			return reply, err
		}
		p.f.client.found.forget(key, to) // the peer may have moved
		if !cached || retried || ctx.Err() != nil {
			return reply, err
		}
	}
}

// Get fetches a resource into out.
func (p Peer) Get(ctx context.Context, path string, query url.Values, out any) error {
	_, err := p.Do(ctx, Call{Method: http.MethodGet, Path: path, Query: query}, out)
	return err
}

// Send is Do for a JSON body.
func (p Peer) Send(ctx context.Context, method, path string, in, out any) error {
	_, err := p.Do(ctx, Call{Method: method, Path: path, Body: Body{JSON: in}}, out)
	return err
}

// Create posts to a collection, and returns the path of the new resource.
func (p Peer) Create(ctx context.Context, path string, body Body, out any) (string, error) {
	reply, err := p.Do(ctx, Call{Method: http.MethodPost, Path: path, Body: body}, out)
	if err != nil {
		return "", err
	}
	return p.service.Below(reply.Location)
}

func (p Peer) discover(ctx context.Context) (endpoint, error) {
	var result SearchResult[Profile]
	call := Call{Method: http.MethodGet, Path: "/nf-instances", Query: p.query}
	if _, err := p.f.exchange(ctx, p.nrf, NFDiscovery, call, &result); err != nil {
		p.f.logFailure(ctx, NFDiscovery, call, err)
		return endpoint{}, err
	}
	for _, profile := range result.Instances {
		if to, ok := profile.endpoint(p.service.Name); ok {
			p.f.Log.Info("discovered", "service", p.service.Name, "name", to.name, "address", to.address)
			return to, nil
		}
	}
	return endpoint{}, fmt.Errorf("none has registered %s over https%s", p.service.Name, p.narrowed())
}

// narrowed says what a search that found nothing was for.
func (p Peer) narrowed() (text string) {
	if dnn := p.query.Get("dnn"); dnn != "" {
		text = " for the DNN " + dnn
	}
	if in := p.query.Get("snssais"); in != "" {
		text += " in the slices " + in
	}
	return text
}
