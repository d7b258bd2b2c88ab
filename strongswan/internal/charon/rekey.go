package charon

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/strongswan/govici/vici"

	"pq5g/internal/document"
	"pq5g/strongswan/internal/echo"
)

// rekeyTimeout leaves room for two retransmissions at charon's default pace.
const rekeyTimeout = 15 * time.Second

// Rekey replaces a tunnel's IKE SA and then each of its child SAs, so that the new children descend from the new IKE SA.
// Meanwhile it sends echo requests to the first of peers that the tunnel leads to, or else to its one remote address.
func (d *Daemon) Rekey(ctx context.Context, t document.Tunnel, peers []netip.Addr) (document.Rekey, error) {
	r := document.Rekey{Tunnel: t.Name, Children: []document.Replacement{}}
	w, err := d.watch("ike-rekey", "child-rekey", "log")
	if err != nil {
		return r, err
	}
	defer w.stop()
	children := slices.DeleteFunc(slices.Clone(t.Children), func(c document.ChildSA) bool { return !c.Installed() })
	stream, err := echo.Through(ctx, children, peers)
	if err != nil {
		return r, fmt.Errorf("%s: %w", t.Name, err)
	}
	if stream != nil {
		defer stream.Close()
	}

	sa := t.ID
	r.IKE = document.Replacement{Name: t.Name, Before: t.KeyExchanges, PPK: t.PPK}
	if id, err := w.replace(ctx, sa, "ike-id", t.ID, &r.IKE); err != nil {
		return r, err
	} else if id != 0 {
		sa = id
	}
	var fresh []uint32
	for _, c := range children {
		child := document.Replacement{Name: c.Name, Before: c.KeyExchanges}
		id, err := w.replace(ctx, sa, "child-id", c.ID, &child)
		if err != nil {
			return r, err
		}
		r.Children, fresh = append(r.Children, child), append(fresh, id)
	}
	if stream != nil {
		r.Echoes = stream.Finish(ctx)
	}
	return r, d.countPackets(ctx, fresh, &r)
}

// replace rekeys the SA that selector and id name, under the IKE SA sa. It returns the new SA's number, or 0 with r.Error set.
func (w *watcher) replace(ctx context.Context, sa uint32, selector string, id uint32, r *document.Replacement) (uint32, error) {
	start := time.Now()
	if err := tell(ctx, w.d, "rekey", map[string]uint32{selector: id}); err != nil {
		r.Error = err.Error()
		return 0, context.Cause(ctx)
	}
	var fresh uint64
	ended, err := w.until(ctx, rekeyTimeout, func(e vici.Event) bool {
		if line, about := logged(e); about == sa {
			r.Error = rekeyFailure(line)
			return r.Error != ""
		}
		pair := rekeyed(e, selector, id)
		if pair == nil {
			return false
		}
		next := part(pair, "new")
		fresh, _ = strconv.ParseUint(text(next, "uniqueid"), 10, 32)
		r.After, r.PPK, r.MS = keyExchanges(next), text(next, "ppk") == "yes", document.Milliseconds(e.Timestamp.Sub(start))
		return true
	})
	if !ended {
		r.Error = fmt.Sprintf("no new SA within %v", rekeyTimeout)
	}
	return uint32(fresh), err
}

// rekeyed returns the section with "old" and "new" if e tells of the rekey of that SA.
func rekeyed(e vici.Event, selector string, id uint32) *vici.Message {
	if kind, _, _ := strings.Cut(selector, "-"); e.Name != kind+"-rekey" {
		return nil
	}
	var pairs []*vici.Message
	for _, sa := range sections(e.Message) {
		pairs = append(pairs, sa)
		for _, child := range sections(part(sa, "child-sas")) {
			pairs = append(pairs, child)
		}
	}
	for _, pair := range pairs {
		if text(part(pair, "old"), "uniqueid") == fmt.Sprint(id) {
			return pair
		}
	}
	return nil
}

// rekeyFailure returns the cause, if a line of the log says that a rekey has failed.
func rekeyFailure(line string) string {
	if m := errorNotify.FindStringSubmatch(line); m != nil {
		return m[1]
	}
	if strings.Contains(line, "rekeying failed") || strings.HasPrefix(line, "peer seems to not support") {
		return line
	}
	return ""
}

// countPackets adds up what the new child SAs carried. Where no echoes flowed, it gives other traffic a second to come.
func (d *Daemon) countPackets(ctx context.Context, children []uint32, r *document.Rekey) error {
	for deadline := time.Now().Add(time.Second); ; {
		tunnels, err := d.sas(ctx)
		if err != nil {
			return err
		}
		r.PacketsIn, r.PacketsOut = 0, 0
		for _, t := range tunnels {
			for _, c := range t.Children {
				if slices.Contains(children, c.ID) {
					r.PacketsIn, r.PacketsOut = r.PacketsIn+c.PacketsIn, r.PacketsOut+c.PacketsOut
				}
			}
		}
		if r.PacketsIn > 0 && r.PacketsOut > 0 || time.Now().After(deadline) {
			return nil
		}
		time.Sleep(50 * time.Millisecond)
	}
}
