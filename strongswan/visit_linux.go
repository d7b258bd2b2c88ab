package strongswan

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"time"

	"pq5g/internal/algo"
	"pq5g/internal/fault"
	"pq5g/internal/ike"
	"pq5g/internal/pki"
	"pq5g/strongswan/internal/charon"
)

// The default proposals put ML-KEM first and also allow classical SAs, so that the checks judge the gateway's own choice.
const (
	aeadCiphers = "aes256gcm16-chacha20poly1305-aes128gcm16"
	cbcCiphers  = "aes256-aes128-sha384-sha256-sha512-sha1"
	ikeAEAD     = aeadCiphers + "-prfsha384-prfsha256-prfsha512"
	groups      = "-x25519-ecp256-ecp384-ecp521-x448-modp3072-modp4096-modp2048-mlkem768-mlkem1024-mlkem512"
	additional  = "-ke1_mlkem768-ke1_mlkem1024-ke1_mlkem512-ke1_none-ke2_mlkem768-ke2_mlkem1024-ke2_mlkem512-ke2_none"

	defaultProposal = ikeAEAD + groups + additional + "," + cbcCiphers + groups + additional + "," + ikeAEAD + groups + "," + cbcCiphers + groups
	defaultESP      = aeadCiphers + groups + "-none" + additional + "," + cbcCiphers + groups + "-none" + additional + "," +
		aeadCiphers + groups + "-none," + cbcCiphers + groups + "-none"
)

// visit reads the options' files. It also returns an address in each local selector.
func (o GatewayOptions) visit() (*charon.Visit, []netip.Addr, error) {
	v := &charon.Visit{
		Local: daemonAddress, Remote: relayAddress, RemotePort: ike.Port, ID: o.ID, RemoteID: cmp.Or(o.RemoteID, "%any"), PPKID: o.PPKID,
		Proposal: cmp.Or(o.Proposal, defaultProposal), ESP: cmp.Or(o.ESP, defaultESP), RemoteTS: []string{"0.0.0.0/0", "::/0"}, DPDSeconds: 2,
	}
	switch {
	case o.Cert == "" || o.Key == "" || o.CA == "":
		return nil, nil, fault.BadInputf("a tunnel to a gateway needs --cert, --key and --ca; pq5g ike needs no credentials")
	case (o.PPK == "") != (o.PPKID == ""):
		return nil, nil, fault.BadInputf("--ppk and --ppk-id go together: the gateway finds its PPK by that name")
	case o.VirtualIP && len(o.LocalTS) > 0:
		return nil, nil, fault.BadInputf("give --local-ts or --virtual-ip, not both")
	case o.VirtualIP:
		v.VirtualIPs = []string{"0.0.0.0", "::"}
	}
	var own []netip.Addr
	var localErr, remoteErr, ppkErr error
	v.LocalTS, own, localErr = readSubnets("--local-ts", o.LocalTS)
	if len(o.RemoteTS) > 0 {
		v.RemoteTS, _, remoteErr = readSubnets("--remote-ts", o.RemoteTS)
	}
	if o.PPK != "" {
		v.PPK, ppkErr = charon.ReadPPK(o.PPK)
	}
	return v, own, errors.Join(localErr, remoteErr, ppkErr, o.readCertificates(v))
}

// readSubnets also returns a host in each: the one that is written, as in 10.0.0.7/24, or else the first.
func readSubnets(flag string, texts []string) (subnets []string, hosts []netip.Addr, err error) {
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if address, isAddress := netip.ParseAddr(strings.TrimSpace(text)); isAddress == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, nil, fault.BadInputf("%s: %q is no address or subnet", flag, text)
		}
		host := prefix.Addr()
		if prefix == prefix.Masked() && prefix.Bits() < host.BitLen()-1 {
			host = host.Next()
		}
		subnets, hosts = append(subnets, prefix.Masked().String()), append(hosts, host)
	}
	return subnets, hosts, nil
}

func (o GatewayOptions) readCertificates(v *charon.Visit) error {
	id, idErr := pki.LoadIdentity(o.Cert, o.Key)
	cas, caErr := pki.LoadCertificates(o.CA)
	if err := errors.Join(idErr, caErr); err != nil {
		return fault.Wrap(fault.BadInput, err)
	}
	leaf, top, now := id.Chain[0], id.Chain[len(id.Chain)-1], time.Now()
	switch {
	case id.Signature.Class != algo.Classical:
		return fault.BadInputf("%s: strongSwan 6.0 cannot authenticate with %s; use RSA, ECDSA or EdDSA, with a PPK", o.Key, id.Signature.Name)
	case now.Before(leaf.NotBefore) || now.After(leaf.NotAfter):
		return fault.BadInputf("%s is valid only from %s to %s", o.Cert, leaf.NotBefore.Format(time.DateTime), leaf.NotAfter.Format(time.DateTime))
	case !slices.ContainsFunc(cas, func(c *x509.Certificate) bool { return c.IsCA }):
		return fault.BadInputf("%s has no CA's certificate", o.CA)
	}
	if v.ID == "" && len(leaf.DNSNames) > 0 {
		v.ID = leaf.DNSNames[0]
	}
	v.KnowsRoot = slices.ContainsFunc(append(cas, top), func(c *x509.Certificate) bool {
		return bytes.Equal(c.RawSubject, c.RawIssuer) && pki.CheckIssuedBy(top, c) == nil
	})
	key, err := id.KeyPEM()
	v.Key, v.Chain, v.CAs = string(key), eachPEM(id.Chain), eachPEM(cas)
	return err
}

func eachPEM(certificates []*x509.Certificate) []string {
	var texts []string
	for _, c := range certificates {
		texts = append(texts, string(pki.CertificateKind.PEM(c.Raw)))
	}
	return texts
}
