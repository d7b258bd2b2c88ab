package spec

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pq5g/internal/nodeconfig"
)

// The kinds of core.
const (
	Emulated   = "emulated"
	FromImages = "images"
	External   = "external"
)

// Real reports whether the core is someone else's software, of whose TLS the lab decides nothing.
func (c Core) Real() bool { return c.Kind == FromImages || c.Kind == External }

// Nature is what a result says of its core: emulated or real.
func (c Core) Nature() string {
	if c.Real() {
		return "real"
	}
	return Emulated
}

// Describe names a real core for people.
func (c Core) Describe() string {
	if c.Kind == External {
		return "one that was running outside the lab"
	}
	text := fmt.Sprintf("%s from the images of %s", map[string]string{Free5GC: "free5GC", QORE: "QORE"}[c.Profile], c.Version)
	if c.Images != (Images{}) {
		text += ", some of them replaced"
	}
	if len(c.Env) > 0 {
		text += ", with " + strings.Join(c.Env, " ")
	}
	return text
}

// UnfitError marks a fault that only says that something cannot be done to a real core.
type UnfitError struct{ Reason string }

func (e UnfitError) Error() string { return e.Reason }

// Unfit returns why an experiment cannot run on a real core, or "" if err has no such cause.
func Unfit(err error) string {
	unfit, _ := errors.AsType[UnfitError](err)
	return unfit.Reason
}

func (c *checker) unfit(path, format string, args ...any) {
	c.failf(path, "%w", UnfitError{fmt.Sprintf(format, args...)})
}

// Packaged is what a core from images has of its own.
type Packaged struct {
	Version string `json:"version,omitempty"`
	Images  Images `json:"images,omitzero"`
	// Env is added to the environment of every function.
	Env []string `json:"env,omitempty"`
}

// Images replace the published ones. With one for the UPF, that runs in place of pq5g's.
type Images struct {
	NRF  string `json:"nrf,omitempty"`
	AMF  string `json:"amf,omitempty"`
	SMF  string `json:"smf,omitempty"`
	AUSF string `json:"ausf,omitempty"`
	UDM  string `json:"udm,omitempty"`
	UDR  string `json:"udr,omitempty"`
	PCF  string `json:"pcf,omitempty"`
	NSSF string `json:"nssf,omitempty"`
	UPF  string `json:"upf,omitempty"`
	DB   string `json:"db,omitempty"`
}

func (i Images) byNode(node string) string {
	return map[string]string{
		"nrf": i.NRF, "amf": i.AMF, "smf": i.SMF, "ausf": i.AUSF, "udm": i.UDM, "udr": i.UDR, "pcf": i.PCF, "nssf": i.NSSF, "upf": i.UPF, "db": i.DB,
	}[node]
}

// The cores that have published images, and the versions whose configuration the lab writes.
const (
	Free5GC        = "free5gc"
	QORE           = "qore"
	free5GCVersion = "v4.2.3"
	qoreVersion    = "v2.0"
)

// Image returns the image that a node runs, or "".
func (c Core) Image(node string) string {
	if own := c.Images.byNode(node); c.Kind != FromImages || own != "" {
		return own
	}
	switch {
	case node == "db":
		return "mongo:7.0"
	case !slices.Contains(SBIRoles(), node):
		return ""
	case c.Profile == Free5GC:
		return "free5gc/" + node + ":" + c.Version
	case node == "smf": // QORE's chart takes it from another publisher, with versions of its own
		return "lakshyachopra/coran-smf-pq:v1.0.2"
	case node == "nrf" && c.Version == qoreVersion:
		return "ngkore/nrf-pq:v2.0.1"
	}
	return "ngkore/" + node + "-pq:" + c.Version
}

// leave drops the keys of the kind that a core had before an override gave it another.
func (t *Topology) leave(kind string) {
	switch kind {
	case FromImages:
		t.Core.Packaged = Packaged{}
	case External:
		t.Core.Running, t.Uplink, t.UEs.SIMs = Running{}, Uplink{}, SIMs{}
	}
}

// checkForeignKeys refuses the keys of another kind of core, which would do nothing in silence.
func (c *Core) checkForeignKeys(ck *checker) {
	type key struct {
		name, kind string
		given      bool
	}
	for _, k := range []key{
		{"version", FromImages, c.Version != ""}, {"images", FromImages, c.Images != Images{}}, {"env", FromImages, c.Env != nil},
		{"amf", External, c.AMF != ""}, {"upf", External, c.UPF != ""}, {"echo", External, c.Echo != ""},
		{"endpoints", External, c.Endpoints != nil}, {"kubernetes", External, c.Kubernetes.Namespace != ""},
		{"ca", External, c.CA != ""}, {"cert", External, c.Cert != ""}, {"key", External, c.Key != ""},
	} {
		if k.given && c.Kind != k.kind {
			ck.failf("core."+k.name, "only a core of the kind %s has this key, and core.kind is %s", k.kind, c.Kind)
		}
	}
	if !c.Real() {
		return
	}
	for _, k := range []key{
		{"groups", "key exchanges", c.Groups != nil}, {"mutual_tls", "mutual TLS", c.MutualTLS != nil}, {"oauth2", "OAuth2", c.OAuth2 != nil},
		{"functions", "key exchanges", slices.ContainsFunc(SBIRoles(), func(role string) bool { return c.Functions.byRole(role).altered() })},
		{"signature", "signatures", c.Kind == External && c.Signature != ""}, {"profile", "TLS", c.Kind == External && c.Profile != ""},
	} {
		if k.given {
			ck.unfit("core."+k.name, "the lab cannot choose the %s of a real core", k.kind)
		}
	}
}

// imageName has no part "..", since a name goes into the path of a request to the engine.
const imageName = `^[A-Za-z0-9][\w.:@-]*(/[A-Za-z0-9][\w.:@-]*)*$`

func (t *Topology) checkImages(ck *checker) {
	c := &t.Core
	if !oneOf(ck, "core.profile", &c.Profile, Free5GC, QORE) {
		return
	}
	c.checkSignature(ck, c.Posture())
	if c.Profile == QORE && PostQuantumSignature(c.Signature) && c.Signature != (Core{Profile: QORE}).Posture().Signature {
		ck.failf("core.signature", "QORE's TLS stack lacks %s", c.Signature)
	}
	c.Version = cmp.Or(c.Version, map[string]string{Free5GC: free5GCVersion, QORE: qoreVersion}[c.Profile])
	ck.matches("core.version", c.Version, `^\w[\w.-]{0,127}$`, "an image's tag, such as "+free5GCVersion)
	for _, node := range Nodes() {
		if image := c.Images.byNode(node); len(image) > 255 {
			ck.failf("core.images."+node, "want at most 255 characters")
		} else if image != "" {
			ck.matches("core.images."+node, image, imageName, "an image's name, such as free5gc/amf:"+free5GCVersion)
		}
	}
	if c.Images.UPF != "" && c.Profile != Free5GC {
		ck.failf("core.images.upf", "the lab can configure only free5GC's UPF")
	}
	for i, setting := range c.Env {
		ck.matches(fmt.Sprintf("core.env.%d", i), setting, `^[A-Za-z_]\w*=[^\x00]*$`, "NAME=VALUE")
	}
	for i, s := range t.Network.AllSlices() {
		if path := fmt.Sprintf("network.slices.%d", i-1); s.SD == "" {
			if i == 0 {
				path = "network"
			}
			ck.failf(path+".sd", "missing; the AMF of %s takes no slice without one", c.Profile)
		}
	}
}

// checkStep refuses what a step cannot do to a real core, or to someone else's gNB.
func (t *Topology) checkStep(c *checker, path string, s *Step) {
	core, load := t.Core, t.Load(*s)
	switch {
	case s.Kind == Plant && core.Real():
		c.unfit(path+".kind", "failures are planted only in an emulated core")
	case s.Kind == Plant && t.Uplink.GNB != "":
		c.failf(path+".kind", "failures are not planted in a lab that serves someone else's gNB")
	case s.UsesUEs() && t.Uplink.GNB != "":
		c.failf(path+".kind", "N2 and N3 belong to the gNB at %s, so the lab's own UEs cannot attach", t.Uplink.GNB)
	case s.UsesUEs() && core.Kind == External && core.AMF == "":
		c.unfit(path+".kind", "a call needs core.amf, and this external core has only its SBI")
	case s.UEs() > 0 && (core.Kind == External || t.UEs.Subscribers != ""):
		c.unfit(path+".path", "the path %s needs the lab's own subscribers and data network", s.Path)
	case s.Kind == Call && core.Real() && load.Times(nodeconfig.AwaitDeregistration) > 0:
		c.unfit(path+".procedures", "for await-deregistration the lab withdraws subscriptions, which it can do only in an emulated core")
	case s.Kind == Call && core.Kind == External && load.Times(nodeconfig.AwaitRestart) > 0:
		c.unfit(path+".procedures", "for await-restart the lab restarts the AMF, which it cannot do to an external core")
	case s.Kind == Call && core.Kind == External && core.Echo == "" && load.Times(nodeconfig.Traffic)+load.Times(nodeconfig.Paging) > 0:
		c.unfit(path+".procedures", "traffic and paging need core.echo, a UDP echo service behind the core's UPF")
	case s.Kind == Validate && core.Kind == External && len(core.Known()) == 0 && !core.Undiscovered():
		c.unfit(path+".kind", "there is nothing to validate without core.endpoints or core.kubernetes")
	}
	for _, name := range s.functions() {
		if !t.hasFunction(name) {
			c.unfit(path, "%s has no function named %s", t.Name, name)
		}
	}
}

// UsesUEs reports whether the step has UEs register.
func (s Step) UsesUEs() bool { return s.Kind == Call || s.UEs() > 0 }

// SBIWord matches what a command step writes for the address and port of a function.
var SBIWord = regexp.MustCompile(`\{sbi:([\w-]+)\}`)

// functions names those that the step is aimed at.
func (s Step) functions() (names []string) {
	if s.Kind == Bench || s.Kind == Probe {
		names = append(names, s.Target)
	}
	for _, word := range s.Command {
		for _, match := range SBIWord.FindAllStringSubmatch(word, -1) {
			names = append(names, match[1])
		}
	}
	return names
}

func (t *Topology) hasFunction(name string) bool {
	if t.Core.Kind != External {
		return slices.Contains(SBIRoles(), name)
	}
	return t.Core.Undiscovered() || slices.ContainsFunc(t.Core.Known(), func(e Endpoint) bool { return e.Name == name })
}
