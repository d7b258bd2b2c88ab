// Package free5gc knows how the functions of free5GC, and of its fork QORE, are configured and started. It is pure.
package free5gc

import (
	_ "embed" // the templates
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"text/template"

	"pq5g/internal/nodeconfig"
	"pq5g/internal/provision"
)

// Family is one line of images. Its functions run in a folder that has their Files and Credentials.
type Family struct {
	// fork takes no flags, and reads its files under fixed names.
	fork     bool
	programs string
	database string
}

// The families. Upstream follows v4.2.3, and QORE the chart and sources of its commit c06d95b.
var (
	Upstream = Family{programs: "/free5gc", database: provision.Free5GC.Database()}
	QORE     = Family{fork: true, programs: "/root", database: provision.QORE.Database()}
)

// Settings are all that the configuration files say. Their text has been checked, and needs no escaping.
type Settings struct {
	Network nodeconfig.Network
	// Pools has one for each of the network's slices.
	Pools                []netip.Prefix
	Ciphering, Integrity string
	N2                   netip.AddrPort
	SMFN4, UPFN4, UPFN3  netip.Addr
	UEMTU                int
	DNS                  netip.Addr
	Database             string // a URL
	Functions            map[string]Function
	// HomeKeys are numbered from 1.
	HomeKeys []HomeKey
}

// Function is one SBI.
type Function struct {
	Name       string
	Listen     netip.AddrPort
	InstanceID string
}

// HomeKey conceals identities. Its Scheme is 1 for profile A and 2 for profile B, and the keys are hex.
type HomeKey struct {
	Scheme          int
	Private, Public string
}

// File is below a function's folder.
type File struct{ Path, Text string }

//go:embed config.yaml.tmpl
var templates string

// Credentials names a function's certificate and key, as QORE's NSSF insists on.
func Credentials(role string) (cert, key string) {
	return "cert/" + role + ".pem", "cert/" + role + ".key"
}

func (f Family) configPath(role string) string {
	switch {
	case !f.fork:
		return "config/" + role + "cfg.yaml"
	case role == routing:
		return "config/UEROUTING.yaml"
	}
	return "config/CORAN_" + strings.ToUpper(role) + ".yaml"
}

// routing is the SMF's second file, which it reads even if no UE has a route of its own.
const routing = "uerouting"

// Files returns the configuration of a function, or of the UPF.
func (f Family) Files(role string, s Settings) ([]File, error) {
	t, err := template.New("").Parse(templates)
	if err != nil {
		return nil, err
	}
	v := view{Settings: s, Own: s.Functions[role], Fork: f.fork, DatabaseName: f.database}
	v.Cert, v.Key = Credentials(role)
	names := []string{role}
	if role == "smf" {
		names = append(names, routing)
	}
	var files []File
	for _, name := range names {
		var text strings.Builder
		if err := t.ExecuteTemplate(&text, name, v); err != nil {
			return nil, err
		}
		files = append(files, File{f.configPath(name), text.String()})
	}
	return files, nil
}

// Argv starts a function. Unless logs is empty, it logs its TLS secrets as a server below that folder, in KeyLog.
func (f Family) Argv(role, logs string) []string {
	argv := []string{path.Join(f.programs, role)}
	if f.fork {
		return argv
	}
	argv = append(argv, "-c", f.configPath(role))
	if role == "smf" {
		argv = append(argv, "-u", f.configPath(routing))
	}
	if logs != "" && role != "upf" {
		argv = append(argv, "-l", path.Join(logs, role+".log"))
	}
	return argv
}

// KeyLog is where a function puts its secrets, beside its log.
func KeyLog(role string) string { return "key/" + role + "sslkey.log" }

// Ready is the last line that a function logs as it starts. By then it has registered with the NRF.
func Ready(role string) string {
	switch role {
	case "nrf":
		return "SBI server started"
	case "smf":
		return "setup association"
	case "udr", "nssf":
		return "OAuth2 setting receive from NRF"
	case "upf":
		return "UPF started"
	}
	return "Start SBI server"
}

// view is what the templates see.
type view struct {
	Settings
	Own                     Function
	Fork                    bool
	Cert, Key, DatabaseName string
}

// slice is an S-NSSAI with its data networks.
type slice struct {
	SST      uint8
	SD       string
	Networks []dataNetwork
}

type dataNetwork struct {
	DNN  string
	Pool netip.Prefix
}

func (v view) Slices() (all []slice) {
	for i, s := range v.Network.AllSlices() {
		at := slices.IndexFunc(all, func(o slice) bool { return o.SST == s.SST && o.SD == s.SD })
		if at < 0 {
			at, all = len(all), append(all, slice{SST: s.SST, SD: s.SD})
		}
		all[at].Networks = append(all[at].Networks, dataNetwork{s.DNN, v.Pools[i]})
	}
	return all
}

func (v view) DNNs() (all []string) {
	for _, s := range v.Network.AllSlices() {
		if !slices.Contains(all, s.DNN) {
			all = append(all, s.DNN)
		}
	}
	return all
}

func (v view) NRF() string {
	nrf := v.Functions["nrf"]
	return fmt.Sprintf("https://%s:%d", nrf.Name, nrf.Listen.Port())
}
