package spec

import (
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pq5g/internal/subscribers"
)

// SIMs are a user's own subscribers, in place of those that the seed gives.
type SIMs struct {
	// Subscribers names a CSV or YAML file. Neither the plan nor a result has its keys.
	Subscribers string `json:"subscribers,omitempty"`
	// SUCIKey is the public key of an external core's home network, in hex.
	SUCIKey   string `json:"suci_key,omitempty"`
	SUCIKeyID uint8  `json:"suci_key_id,omitempty"`
}

// namedFile is a key whose value is a file's name.
type namedFile struct {
	key  string
	name *string
}

func (t *Topology) namedFiles() []namedFile {
	c := &t.Core
	return []namedFile{
		{"ues.subscribers", &t.UEs.Subscribers}, {"core.ca", &c.CA}, {"core.cert", &c.Cert}, {"core.key", &c.Key},
		{"core.kubernetes.kubeconfig", &c.Kubernetes.Kubeconfig},
	}
}

// anchor makes the files' names absolute, so that a manifest finds them again from anywhere.
func (t *Topology) anchor(folder string) {
	for _, f := range t.namedFiles() {
		if *f.name != "" && !filepath.IsAbs(*f.name) {
			if whole, err := filepath.Abs(filepath.Join(folder, *f.name)); err == nil {
				*f.name = whole
			}
		}
	}
}

// checkFiles wants regular files, and does not repeat a key that was pasted in place of its name.
func (t *Topology) checkFiles(c *checker) {
	for _, f := range t.namedFiles() {
		if *f.name == "" {
			continue
		}
		switch info, err := os.Stat(*f.name); {
		case strings.Contains(*f.name, "-----BEGIN"):
			c.failf(f.key, "want the name of a file, not its text")
		case errors.Is(err, fs.ErrNotExist):
			c.failf(f.key, "there is no file %s", *f.name)
		case err != nil:
			c.failf(f.key, "%w", err)
		case !info.Mode().IsRegular():
			c.failf(f.key, "%s is no regular file; each lab reads it anew", *f.name)
		case f.name == &t.UEs.Subscribers:
			t.checkSubscribers(c)
		}
	}
}

func (t *Topology) checkSubscribers(c *checker) {
	list, err := subscribers.Load(t.UEs.Subscribers, subscribers.Keys{})
	if err != nil {
		c.failf("ues.subscribers", "%w", err)
		return
	}
	if !c.src.Has("ues.count") || t.Uplink.GNB != "" && t.UEs.Count > len(list) { // someone else's gNB brings its own UEs
		t.UEs.Count = min(len(list), 10_000) // more must be asked for
	} else if t.UEs.Count > len(list) {
		c.failf("ues.count", "it is %d, and %s has %d subscribers", t.UEs.Count, t.UEs.Subscribers, len(list))
	}
	for _, s := range list {
		if n := t.Network; !strings.HasPrefix(s.SUPI, "imsi-"+n.MCC+n.MNC) {
			c.failf("ues.subscribers", "%s is not of the PLMN %s/%s; set network.mcc and network.mnc", s.SUPI, n.MCC, n.MNC)
			return
		}
	}
}

// checkSUCIKey follows the check of the scheme.
func (t *Topology) checkSUCIKey(c *checker) {
	u := &t.UEs
	if u.SUCIKey == "" && t.Core.Kind == External && !c.src.Has("ues.suci") {
		u.SUCI = "null"
	}
	u.SUCIKey = strings.TrimPrefix(strings.ToLower(strings.Join(strings.Fields(u.SUCIKey), "")), "0x")
	key, err := hex.DecodeString(u.SUCIKey)
	switch given := u.SUCIKey != "" || u.SUCIKeyID != 0; {
	case t.Core.Kind != External || u.SUCI == "null":
		if given {
			c.failf("ues.suci_key", "it and suci_key_id are for an external core, with ues.suci profile-a or profile-b")
		}
	case u.SUCI == "profile-a" && (err != nil || len(key) != 32):
		c.failf("ues.suci_key", "profile A needs the home network's public key, as 64 hex digits")
	case u.SUCI == "profile-b" && (err != nil || len(key) != 33 && len(key) != 65):
		c.failf("ues.suci_key", "profile B needs the home network's public key, as 66 or 130 hex digits")
	default:
		u.SUCIKeyID = max(1, u.SUCIKeyID)
	}
}
