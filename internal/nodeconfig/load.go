package nodeconfig

import (
	"bytes"
	"encoding/json"

	"pq5g/internal/strictyaml"
)

// Load reads a node's configuration, JSON or YAML. Whether the values suit a role is for that role to judge.
func Load(path string) (*Node, error) {
	var n Node
	return &n, load(path, &n, &n.Schema, Schema)
}

// LoadTunnels reads a node's IPsec configuration, JSON or YAML.
func LoadTunnels(path string) (*Tunnels, error) {
	var t Tunnels
	return &t, load(path, &t, &t.Schema, TunnelsSchema)
}

func load[T any](path string, into *T, schema *string, want string) error {
	data, err := strictyaml.ReadFile(path)
	if err != nil {
		return err
	}
	if readPlanned(data, into) && *schema == want {
		return nil
	}
	*into = *new(T)
	src, err := strictyaml.Decode(path, data, into)
	if err != nil {
		return err
	}
	return src.CheckSchema(*schema, want)
}

// readPlanned takes a file as a plan writes it, which may list 100,000 subscribers, at a small part of the YAML parser's cost.
// It is no less strict: with a key that is unknown, repeated or in another case, the file would not be written the same again.
func readPlanned[T any](data []byte, into *T) bool {
	if json.Unmarshal(data, into) != nil {
		return false
	}
	again, err := json.MarshalIndent(into, "", "  ")
	return err == nil && bytes.Equal(again, bytes.TrimSpace(data))
}
