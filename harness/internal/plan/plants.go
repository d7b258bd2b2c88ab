package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"pq5g/harness/internal/blueprint"
	"pq5g/harness/internal/spec"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/pki"
)

// Plant is one failure of a step: how to plant it, how to take it out, and the scan that follows each.
type Plant struct {
	Step    string `json:"step"`
	Failure string `json:"failure"`
	// Where is a function's role or a link's name.
	Where string `json:"where"`
	// Change says in words what is done to it.
	Change   string `json:"change"`
	Planted  Phase  `json:"planted"`
	Restored Phase  `json:"restored"`
}

// Phase changes the lab, and then scans the place.
type Phase struct {
	// Name is that of the folder below raw/STEP.
	Name string `json:"name"`
	// Restart takes the place of the service of its name. Each of Rejoin then logs RejoinedLine.
	Restart *Process `json:"restart,omitempty"`
	Rejoin  []string `json:"rejoin,omitempty"`
	// Run are run one after another, and Scan side by side.
	Run  []Process `json:"run,omitempty"`
	Scan []Process `json:"scan"`
}

const (
	// CleanScan names the scan of the whole lab with which a step of plants begins.
	CleanScan = "clean"
	// LastScan names that with which it ends.
	LastScan = "clean-end"
	// RestoredSuffix follows a failure's ID in the name of the scan after it was taken out.
	RestoredSuffix = "-restored"
	// InitiateSuffix follows the node in the name of the document from a tunnel's renegotiation.
	InitiateSuffix = "-initiate"
	// RejoinedLine is what a function logs once an NRF that has restarted knows it again.
	RejoinedLine = `msg="registered again"`

	classicalSignature = "ECDSA-P256"
)

// AddPlants adds what the experiment's steps of plants need. All is made when the lab starts, as no CA's key is kept.
func (p *Plan) AddPlants(e *spec.Experiment) error {
	for _, s := range e.Steps {
		for _, id := range s.Failures {
			plant := Plant{Step: s.Name, Failure: id, Planted: Phase{Name: id}, Restored: Phase{Name: id + RestoredSuffix}}
			var err error
			switch spec.FailureByID(id).Place {
			case spec.InFunction:
				err = p.plantInFunction(&plant, s.Target)
			case spec.InNRF:
				err = p.plantInFunction(&plant, "nrf")
			case spec.InLink:
				err = p.plantInLink(&plant, p.Link(s.Link))
			}
			if err != nil {
				return err
			}
			p.Plants = append(p.Plants, plant)
		}
	}
	return nil
}

// file names one of a plant's files in a node's folder. No step's name has a dot, so no two are alike.
func (plant *Plant) file(phase Phase) string { return plant.Step + "." + phase.Name }

// scanIn saves the documents of commands under a scan's name. All of a step's commands in one node share a log.
func scanIn(step, scan string, commands ...blueprint.Command) []Process {
	var processes []Process
	for _, c := range commands {
		processes = append(processes, Process{Name: step + "." + c.Node, Command: c, Output: RawPath(path.Join(step, scan), c.Node)})
	}
	return processes
}

// WholeScan returns the commands of the steps validate and tunnels, as far as a step's failures call for them.
func (p *Plan) WholeScan(s spec.Step, name string) []Process {
	inLink := func(id string) bool { return spec.FailureByID(id).Place == spec.InLink }
	var commands []blueprint.Command
	if slices.ContainsFunc(s.Failures, func(id string) bool { return !inLink(id) }) {
		commands = append(commands, p.validate(p.Functions...))
	}
	if slices.ContainsFunc(s.Failures, inLink) {
		for _, d := range p.Daemons {
			commands = append(commands, pq5g(d.Node, "tunnels"))
		}
	}
	return scanIn(s.Name, name, commands...)
}

func (p *Plan) plantInFunction(plant *Plant, role string) error {
	config, name := p.nodes[role], plant.file(plant.Planted)
	sbi := *config.SBI
	// Only the server changes. The function still calls as it did, or it could not register.
	sbi.TLS.Client = &nodeconfig.TLSClient{Groups: sbi.TLS.Groups, Certificate: sbi.TLS.Certificate, Key: sbi.TLS.Key}
	config.SBI, plant.Where = &sbi, role
	leaf := p.Certificates[slices.IndexFunc(p.Certificates, func(c Certificate) bool { return c.Path == role+"/sbi" })]
	leaf.Path = role + "/" + name
	if plant.Change = p.spoil(plant.Failure, &config, leaf); plant.Change == "" {
		return fmt.Errorf("no way to plant %s in a function", plant.Failure)
	}
	for phase, file := range map[*Phase]string{&plant.Planted: name + ".json", &plant.Restored: nodeFile} {
		phase.Restart = new(p.service(role, file))
		phase.Scan = scanIn(plant.Step, phase.Name, p.validate(p.Function(role)))
		if role == "nrf" {
			phase.Rejoin = slices.DeleteFunc(spec.SBIRoles(), func(other string) bool { return other == role })
		}
	}
	return addJSON(p, role+"/"+name+".json", config)
}

// spoil puts a failure into a function's configuration, and says what it did. leaf is like the function's certificate,
// under a new path.
func (p *Plan) spoil(failure string, config *nodeconfig.Node, leaf Certificate) string {
	tls := &config.SBI.TLS
	issue := func() (certificate, key string) {
		p.Certificates = append(p.Certificates, leaf)
		return inNode(path.Base(leaf.Path) + ".crt"), inNode(path.Base(leaf.Path) + ".key")
	}
	withTLS12 := func(suite string) string {
		leaf.Signature, tls.TLS12 = classicalSignature, &nodeconfig.TLS12{Suites: []string{suite}}
		tls.TLS12.Certificate, tls.TLS12.Key = issue()
		return "restarted with TLS 1.2 beside 1.3, and " + suite
	}
	switch failure {
	case "kex-classical":
		tls.Groups = []string{"X25519"}
		return "restarted with X25519 as its only group"
	case "kex-downgrade":
		tls.Groups = []string{"MLKEM1024", "X25519"}
		return "restarted with MLKEM1024, which ordinary clients do not offer, and X25519"
	case "signature-ecdsa":
		leaf.Signature = classicalSignature
		tls.Certificate, tls.Key = issue()
		return "restarted with a certificate for an " + classicalSignature + " key"
	case "chain-classical":
		leaf.Issuer = leaf.Path + "-ca"
		p.issue(leaf.Issuer, sbiRoot, pki.Request{CommonName: "pq5g SBI classical CA", Signature: classicalSignature, CA: true})
		tls.Certificate, tls.Key = issue()
		return "restarted with a post-quantum key that an " + classicalSignature + " CA below the root certifies"
	case "cipher-cbc":
		return withTLS12("TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA")
	case "cipher-rc4":
		return withTLS12("TLS_ECDHE_ECDSA_WITH_RC4_128_SHA")
	case "leaf-expired":
		leaf.NotBefore = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
		leaf.NotAfter = leaf.NotBefore.AddDate(1, 0, 0)
		tls.Certificate, tls.Key = issue()
		return "restarted with a certificate that ended on " + leaf.NotAfter.Format(time.DateOnly)
	case "leaf-self-signed":
		leaf.Issuer = ""
		tls.Certificate, tls.Key = issue()
		return "restarted with a certificate that it signed itself"
	case "mtls-absent":
		tls.Mutual = false
		return "restarted without asking for client certificates"
	case "http1":
		tls.HTTP1 = true
		return "restarted with HTTP/1.1 beside HTTP/2"
	case "nftype-missing":
		nrf := *cmp.Or(config.NRF, new(nodeconfig.NRF))
		nrf.Omit, config.NRF = []string{"nfType"}, &nrf
		return "restarted to leave nfType out of the profiles that it returns"
	}
	return ""
}

func (p *Plan) plantInLink(plant *Plant, l Link) error {
	spoilt := l
	switch plant.Where = l.Name; plant.Failure {
	case spec.IKEFallback:
		const classical = "aes256gcm16-prfsha384-x25519"
		spoilt.Proposal, spoilt.ResponderProposal = l.Proposal+","+classical, classical
		plant.Change = fmt.Sprintf("renegotiated with %s offering %s as its second choice, and %s taking only that", l.Initiator.Node, classical, l.Responder.Node)
	case "esp-cbc":
		spoilt.ESP = "aes256-sha256"
		plant.Change = "renegotiated with the ESP proposal " + spoilt.ESP + " at both ends"
	default:
		return fmt.Errorf("no way to plant %s in a link", plant.Failure)
	}
	return cmp.Or(p.renegotiate(plant, &plant.Planted, spoilt), p.renegotiate(plant, &plant.Restored, l))
}

// renegotiate loads a link's tunnel anew at both ends, and replaces its SAs by a whole handshake.
func (p *Plan) renegotiate(plant *Plant, phase *Phase, l Link) error {
	file, from, to := plant.file(*phase)+".json", l.Initiator.Node, l.Responder.Node
	in := func(c blueprint.Command) Process { return Process{Name: plant.Step + "." + c.Node, Command: c} }
	initiate := in(pq5g(from, "tunnels", "--config", inNode(file), "--initiate"))
	initiate.Output = RawPath(path.Join(plant.Step, phase.Name), from+InitiateSuffix)
	phase.Run = []Process{
		in(blueprint.Command{Node: from, Argv: []string{"swanctl", "--terminate", "--ike", l.Name}}),
		in(pq5g(to, "tunnels", "--config", inNode(file))),
		initiate,
	}
	phase.Scan = scanIn(plant.Step, phase.Name, pq5g(from, "tunnels"), pq5g(to, "tunnels"))
	initiator, responder := p.tunnels(l)
	return cmp.Or(addJSON(p, from+"/"+file, tunnelsConfig(initiator)), addJSON(p, to+"/"+file, tunnelsConfig(responder)))
}
