package console

import (
	"fmt"
	"regexp"
	"strings"
)

// request is the body of a route that starts a job.
type request interface {
	task(*console) (task, error)
}

// Client is how a tool connects.
type Client struct {
	CA             string `json:"ca,omitempty" jsonschema:"PEM text: verify the chain and the name against these certificates"`
	Cert           string `json:"cert,omitempty" jsonschema:"PEM text: a client certificate with any intermediates"`
	Key            string `json:"key,omitempty" jsonschema:"PEM text: its key, which is not kept"`
	ServerName     string `json:"server_name,omitempty"`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" jsonschema:"At most 600"`
}

func (c Client) add(a *arguments) {
	a.pem("ca", c.CA)
	a.pem("cert", c.Cert)
	a.pem("key", c.Key)
	if c.ServerName != "" {
		a.flag("server_name", a.matching("server_name", c.ServerName, validName, "a host's name"))
	}
	if a.within("timeout_seconds", c.TimeoutSeconds, 600) {
		a.flag("timeout", fmt.Sprint(c.TimeoutSeconds, "s"))
	}
}

// ValidateRequest is pq5g validate.
type ValidateRequest struct {
	Targets  []string `json:"targets,omitempty" jsonschema:"Each host:port, [v6]:port or a URL. Give these or a namespace"`
	Profile  string   `json:"profile,omitempty" jsonschema:"sbi or generic"`
	MinLevel string   `json:"min_level,omitempty" jsonschema:"classical, hybrid-pq or full-pq: the job fails below it"`
	MinGrade string   `json:"min_grade,omitempty" jsonschema:"F to A+: the job fails below it"`
	Cluster
	Client
}

func (r ValidateRequest) task(*console) (task, error) {
	a := command("validate")
	subjects := r.Targets
	switch {
	case r.Cluster != Cluster{} && len(r.Targets) > 0:
		a.failf("targets", "give either these or a namespace")
	case r.Cluster != Cluster{}:
		r.Cluster.add(a)
		subjects = []string{"namespace " + r.Namespace}
	case len(r.Targets) == 0 || len(r.Targets) > maxTargets:
		a.failf("targets", "want 1 to %d, not %d", maxTargets, len(r.Targets))
	}
	for _, target := range r.Targets[:min(len(r.Targets), maxTargets)] {
		a.target("targets", target)
	}
	a.choice("profile", r.Profile, "sbi", "generic")
	a.choice("min_level", r.MinLevel, "classical", "hybrid-pq", "full-pq")
	a.choice("min_grade", r.MinGrade, "A+", "A", "B", "C", "D", "F")
	r.Client.add(a)
	return titled(a, subjects...)
}

func titled(a *arguments, subjects ...string) (task, error) {
	t, err := a.task()
	if t.title = strings.Join(subjects, ", "); len(subjects) > 3 {
		t.title = fmt.Sprintf("%s and %d more", subjects[0], len(subjects)-1)
	}
	return t, err
}

// ProbeRequest is pq5g probe with its cases. Mutations are left to labs and the command line, since they write files.
type ProbeRequest struct {
	Target string `json:"target"`
	Rate   int    `json:"rate,omitempty" jsonschema:"Connections a second, at most 200"`
	Client
}

func (r ProbeRequest) task(*console) (task, error) {
	a := command("probe")
	a.target("target", r.Target)
	a.count("rate", r.Rate, 200)
	r.add(a)
	return titled(a, r.Target)
}

// BenchRequest is pq5g bench.
type BenchRequest struct {
	Target     string   `json:"target"`
	Groups     []string `json:"groups,omitempty"`
	Signatures []string `json:"signatures,omitempty"`
	Mode       string   `json:"mode,omitempty" jsonschema:"sequential or pool"`
	Count      int      `json:"count,omitempty" jsonschema:"Handshakes for each pair, at most 2000"`
	Workers    int      `json:"workers,omitempty" jsonschema:"At most 64"`
	Client
}

const maxHandshakes = 2000

func (r BenchRequest) task(*console) (task, error) {
	a := command("bench")
	a.target("target", r.Target)
	a.algorithms(r.Groups, r.Signatures)
	a.choice("mode", r.Mode, "sequential", "pool")
	a.count("count", r.Count, maxHandshakes)
	a.count("workers", r.Workers, 64)
	r.add(a)
	return titled(a, r.Target)
}

// HandshakeRequest is pq5g handshake.
type HandshakeRequest struct {
	Target     string   `json:"target"`
	Groups     []string `json:"groups,omitempty"`
	Signatures []string `json:"signatures,omitempty"`
	Client
}

func (r HandshakeRequest) task(*console) (task, error) {
	a := command("handshake")
	a.target("target", r.Target)
	a.algorithms(r.Groups, r.Signatures)
	r.add(a)
	return titled(a, append(r.Groups, r.Signatures...)...)
}

// ServerRequest is pq5g emulate tls-server. It takes a free port of the loopback, which the job's address then names.
type ServerRequest struct {
	Groups     []string `json:"groups,omitempty"`
	Signatures []string `json:"signatures,omitempty"`
}

var serverReady = regexp.MustCompile(`msg=ready address=(\S+)`)

func (r ServerRequest) task(*console) (task, error) {
	a := command("emulate", "tls-server", "--listen=127.0.0.1:0", "--quiet")
	a.algorithms(r.Groups, r.Signatures)
	t, err := titled(a, append(r.Groups, r.Signatures...)...)
	t.heard = func(j *Job, _ int, line string) {
		if found := serverReady.FindStringSubmatch(line); found != nil && j.Address == "" {
			j.Address = found[1]
		}
	}
	return t, err
}
