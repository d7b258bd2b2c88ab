package ike

import (
	"net/netip"
	"strings"
	"testing"

	"pq5g/internal/fault"
	"pq5g/internal/fuzztest"
)

func TestResolveGateway(t *testing.T) {
	for target, want := range map[string]string{
		"192.0.2.1": "192.0.2.1:0", "192.0.2.1:4500": "192.0.2.1:4500", "::ffff:192.0.2.1": "192.0.2.1:0",
		"2001:db8::500": "[2001:db8::500]:0", "[2001:db8::1]": "[2001:db8::1]:0", "[fe80::1%wan]:500": "[fe80::1%wan]:500",
	} {
		if got, err := ResolveGateway(t.Context(), target, netip.Addr{}); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v", target, got, err)
		}
	}
	for _, target := range []string{"", ":500", "gw:0", "gw:", "gw:65536", "udp://gw", "192.0.2.0/24", "a b", "0.0.0.0", "ff02::1", "255.255.255.255"} {
		if _, err := ResolveGateway(t.Context(), target, netip.Addr{}); fault.Of(err) != fault.BadInput {
			t.Errorf("%q: got %v", target, err)
		}
	}
}

func FuzzSplitGateway(f *testing.F) {
	f.Add("[2001:db8::1]:4500")
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, target string) {
		if host, _, err := splitGateway(target); err == nil && (host == "" || !strings.Contains(target, host)) {
			t.Errorf("host %q", host)
		}
	}))
}

func FuzzParseSelector(f *testing.F) {
	f.Add("10.0.0.1..10.0.0.5[udp/2152]")
	f.Fuzz(fuzztest.Bounded(func(t *testing.T, text string) {
		if s, err := ParseSelector(text); err == nil {
			if again, err := ParseSelector(s.String()); err != nil || again != s {
				t.Errorf("%v is read back as %v, %v", s, again, err)
			}
		}
	}))
}
