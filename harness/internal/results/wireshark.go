package results

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"pq5g/harness/internal/free5gc"
	"pq5g/harness/internal/plan"
	"pq5g/harness/internal/spec"
)

// wiresharkDir is a Wireshark configuration folder with the lab's keys.
const wiresharkDir = "pcap/wireshark"

// The files of strongSwan's save-keys plugin, which are Wireshark's too.
const (
	espTable = "esp_sa"
	ikeTable = "ikev2_decryption_table"
)

// joinParts returns the files of that name which the nodes wrote, one after another.
func (d Dir) joinParts(name string) (string, error) {
	var all []byte
	var errs []error
	parts := d.parts(name, spec.Nodes()...)
	if name == plan.TLSKeyLog {
		for _, role := range spec.SBIRoles() {
			parts = append(parts, d.parts(free5gc.KeyLog(role), role)...)
		}
	}
	for _, part := range parts {
		text, err := d.ReadFile(part)
		all, errs = append(all, text...), append(errs, err)
	}
	return string(all), errors.Join(errs...)
}

func (d Dir) gatherKeys(m *Manifest) error {
	var errs []error
	joined := func(name string) string {
		text, err := d.joinParts(name)
		errs = append(errs, err)
		return text
	}
	files := ikeRounds(joined(ikeTable))
	files[plan.TLSKeyLog], files[espTable] = joined(plan.TLSKeyLog), modernESP(joined(espTable))

	m.KeyLogs = []string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name] != "" {
			m.KeyLogs = append(m.KeyLogs, path.Join(wiresharkDir, name))
			errs = append(errs, d.WriteText(path.Join(wiresharkDir, name), files[name]))
		}
	}
	preferences := "tls.keylog_file: wireshark/" + plan.TLSKeyLog + "\nesp.enable_encryption_decode: TRUE\n"
	if m.Topology.NAS.Ciphering == "NEA0" {
		preferences += "nas-5gs.null_decipher: TRUE\n"
	}
	return errors.Join(append(errs, d.WriteText(wiresharkDir+"/preferences", preferences))...)
}

// modernESP rewrites AES-GCM as Wireshark 4 wants it: the tag belongs to the cipher, and authentication is NULL.
func modernESP(table string) string {
	return strings.NewReplacer(
		`"AES-GCM [RFC4106]"`, `"AES-GCM with 16 octet ICV [RFC4106]"`,
		`"ANY 128 bit authentication [no checking]"`, `"NULL"`,
	).Replace(table)
}

// ikeRounds splits the IKE keys into a configuration folder for each key exchange, ike-1, ike-2 and so on.
// An SA gets new keys after every exchange (RFC 9370 2.2.2), and Wireshark holds only one set for it.
func ikeRounds(table string) map[string]string {
	files, rounds := map[string]string{}, map[string]int{}
	for line := range strings.Lines(table) {
		spi, _, _ := strings.Cut(line, ",")
		rounds[spi]++
		files[fmt.Sprintf("ike-%d/%s", rounds[spi], ikeTable)] += line
	}
	return files
}
