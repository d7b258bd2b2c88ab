package charon

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pq5g/internal/fault"
	"pq5g/internal/ike"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/strictyaml"
)

// These follow the sections of swanctl.conf.
type (
	connection struct {
		Version     int              `vici:"version"`
		LocalAddrs  []string         `vici:"local_addrs"`
		RemoteAddrs []string         `vici:"remote_addrs"`
		RemotePort  uint16           `vici:"remote_port"`
		VirtualIPs  []string         `vici:"vips"`
		Unique      string           `vici:"unique"`
		Proposals   []string         `vici:"proposals"`
		MOBIKE      bool             `vici:"mobike"`
		DPDDelay    uint16           `vici:"dpd_delay"`
		RekeyTime   string           `vici:"rekey_time"`
		PPKID       string           `vici:"ppk_id"`
		PPKRequired bool             `vici:"ppk_required"`
		Local       authentication   `vici:"local"`
		Remote      authentication   `vici:"remote"`
		Children    map[string]child `vici:"children"`
	}
	authentication struct {
		Auth    string   `vici:"auth"`
		ID      string   `vici:"id"`
		Certs   []string `vici:"certs"`
		CACerts []string `vici:"cacerts"`
	}
	child struct {
		LocalTS      []string `vici:"local_ts"`
		RemoteTS     []string `vici:"remote_ts"`
		ESPProposals []string `vici:"esp_proposals"`
		ReqID        uint32   `vici:"reqid"`
		RekeyTime    string   `vici:"rekey_time"`
	}
	credential struct {
		ID     string   `vici:"id"`
		Type   string   `vici:"type"`
		Flag   string   `vici:"flag"`
		Data   string   `vici:"data"`
		Owners []string `vici:"owners"`
	}
)

const defaultDPDSeconds = 10

// Load gives the daemon its credentials and tunnels. Loading the same again changes nothing.
func (d *Daemon) Load(ctx context.Context, c *nodeconfig.Tunnels) error {
	cert, certErr := os.ReadFile(c.Certificate)
	key, keyErr := os.ReadFile(c.Key)
	ca, caErr := os.ReadFile(c.CA)
	if err := errors.Join(certErr, keyErr, caErr); err != nil {
		return fault.Wrap(fault.BadInput, err)
	}
	if err := tell(ctx, d, "load-cert", credential{Type: "X509", Flag: "CA", Data: string(ca)}); err != nil {
		return fault.BadInputf("%s: %w", c.CA, err)
	}
	if err := tell(ctx, d, "load-key", credential{Type: "any", Data: string(key)}); err != nil {
		return fault.BadInputf("%s: %w", c.Key, err)
	}
	for _, t := range c.Tunnels {
		if err := d.loadTunnel(ctx, t, string(cert), string(ca)); err != nil {
			return fmt.Errorf("%s: %w", t.Name, err)
		}
	}
	return nil
}

func (d *Daemon) loadTunnel(ctx context.Context, t nodeconfig.Tunnel, cert, ca string) error {
	for _, end := range []nodeconfig.TunnelEnd{t.Local, t.Remote} {
		if t.Name == "" || end.ID == "" || !end.IKE.IsValid() || !end.Protected.IsValid() {
			return fault.BadInputf("a tunnel needs a name, and each end needs id, ike and protected")
		}
	}
	if t.Behind.IsValid() && (t.Behind.Is4() != t.Local.Protected.Is4() || t.Behind.Is4() != t.Remote.IKE.Is4()) {
		return fault.BadInputf("behind, protected and ike must be addresses of one family")
	}
	if err := d.checkAlgorithms(ctx, t.Proposal); err != nil {
		return err
	}
	var lifetime string
	if t.LifetimeSeconds > 0 {
		lifetime = fmt.Sprint(t.LifetimeSeconds)
	}
	conn := connection{
		RekeyTime:   lifetime,
		Version:     2,
		DPDDelay:    *cmp.Or(t.DPDSeconds, new(uint16(defaultDPDSeconds))),
		LocalAddrs:  []string{t.Local.IKE.String()},
		RemoteAddrs: []string{t.Remote.IKE.String()},
		RemotePort:  ike.Port,
		Proposals:   splitProposals(t.Proposal),
		Local:       authentication{Auth: "pubkey", ID: t.Local.ID, Certs: []string{cert}},
		Remote:      authentication{Auth: "pubkey", ID: t.Remote.ID, CACerts: []string{ca}},
		Children: map[string]child{t.Name: {
			LocalTS:      []string{t.Local.Protected.String()},
			RemoteTS:     []string{t.Remote.Protected.String()},
			ESPProposals: splitProposals(t.ESP),
			ReqID:        reqID(t),
			RekeyTime:    lifetime,
		}},
	}
	if t.PPK != "" {
		conn.PPKID, conn.PPKRequired = t.Name+".ppk", true
		if err := d.loadPPK(ctx, conn.PPKID, t.PPK); err != nil {
			return err
		}
	}
	if d.onXFRM() {
		if err := prepareXFRM(t); err != nil {
			return err
		}
	}
	return fault.Wrap(fault.BadInput, tell(ctx, d, "load-conn", map[string]connection{t.Name: conn}))
}

func splitProposals(text string) []string {
	return strings.Split(strings.Join(strings.Fields(text), ""), ",")
}

// ReadPPK reads a file with a post-quantum preshared key in hex. It may have spaces, and the 0x of swanctl.conf.
func ReadPPK(path string) ([]byte, error) {
	text, err := strictyaml.ReadFile(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fault.Wrap(fault.BadInput, err)
	}
	digits := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	ppk, err := hex.DecodeString(strings.TrimPrefix(digits, "0x"))
	if err != nil || len(ppk) < 32 {
		return nil, fault.BadInputf("%s: a PPK is at least 32 bytes, in hex", path)
	}
	return ppk, nil
}

func (d *Daemon) loadPPK(ctx context.Context, id, path string) error {
	ppk, err := ReadPPK(path)
	if err != nil {
		return err
	}
	return tell(ctx, d, "load-shared", credential{ID: id, Type: "PPK", Data: string(ppk), Owners: []string{id}})
}

// checkAlgorithms refuses a proposal that the daemon would accept and then be unable to keep.
func (d *Daemon) checkAlgorithms(ctx context.Context, proposal string) error {
	offered, err := ike.CheckProposals(proposal, true)
	if err != nil {
		return fault.Wrap(fault.BadInput, err)
	}
	loaded, err := ask[struct {
		KE map[string]string `vici:"ke"`
	}](ctx, d, "get-algorithms")
	if err != nil {
		return err
	}
	for _, k := range offered {
		if k.ID != 0 && loaded.KE[k.VICI] == "" {
			return fmt.Errorf("%s has no plugin loaded that provides %s (ML-KEM needs strongSwan 6 with ml)", d.name, k.Name)
		}
	}
	return nil
}
