package sbi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"pq5g/internal/clock"
)

// register tries until the NRF takes the profile or refuses it (TS 29.510 5.2.2.2). It returns the time between
// heartbeats that the NRF asks for.
func (f *Function) register(ctx context.Context) (time.Duration, error) {
	call := Call{Method: http.MethodPut, Path: "/nf-instances/" + f.Profile.ID, Body: Body{JSON: f.Profile}}
	complainAt := time.Now().Add(2 * time.Second)
	for delay := 10 * time.Millisecond; ; delay = min(delay*3/2, 200*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		reply, err := f.exchange(attempt, f.nrf, NFManagement, call, nil)
		cancel()
		if err == nil {
			var taken Profile
			if reply.Decode(&taken) != nil || taken.Heartbeat <= 0 {
				taken.Heartbeat = 10
			}
			return time.Duration(min(taken.Heartbeat, 24*60*60)) * time.Second, nil
		}
		if status := Status(err); status/100 == 4 && status != http.StatusTooManyRequests {
			return 0, fmt.Errorf("registration: %w", err)
		}
		if ctx.Err() == nil && time.Now().After(complainAt) {
			f.Log.Warn("waiting for the NRF", "reason", err)
			complainAt = time.Now().Add(10 * time.Second)
		}
		if err := clock.Pause(ctx, delay); err != nil {
			return 0, err
		}
	}
}

// stayRegistered sends heartbeats until ctx ends (TS 29.510 5.2.2.3.2). When one fails it registers again, since an
// NRF that has restarted knows nobody.
func (f *Function) stayRegistered(ctx context.Context, period time.Duration) {
	beat := Call{Method: http.MethodPatch, Path: "/nf-instances/" + f.Profile.ID, Body: Body{
		Type: TypeJSONPatch, JSON: []PatchItem[string]{{Op: "replace", Path: "/nfStatus", Value: Registered}},
	}}
	for clock.Pause(ctx, period) == nil {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		_, lost := f.exchange(attempt, f.nrf, NFManagement, beat, nil)
		cancel()
		if lost == nil {
			continue
		}
		if next, err := f.register(ctx); err == nil {
			period = next
			f.Log.Info("registered again", "reason", lost)
		} else if ctx.Err() == nil {
			f.Log.Warn("not registered", "reason", err)
		}
	}
}

// deregister takes the profile back (TS 29.510 5.2.2.4). If that fails, the NRF suspends it once heartbeats are missed.
func (f *Function) deregister(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, farewellTimeout)
	defer cancel()
	if _, err := f.exchange(ctx, f.nrf, NFManagement, Call{Method: http.MethodDelete, Path: "/nf-instances/" + f.Profile.ID}, nil); err != nil {
		f.Log.Debug("not deregistered", "reason", err)
	}
}
