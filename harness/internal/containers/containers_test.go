package containers

import (
	"maps"
	"slices"
	"testing"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"
	"github.com/google/go-cmp/cmp"

	"pq5g/harness/internal/blueprint"
)

func example() Lab {
	return Lab{Name: "lab", Image: "own:1", Owner: map[string]string{"TEXT": "$HOME ${X:-y} $$"}, Network: blueprint.Network{Nodes: []blueprint.Node{
		{Name: "plain", Image: "theirs:2"},
		{Name: "watcher", Needs: []blueprint.Need{blueprint.Devices, blueprint.EBPF}},
	}}}
}

// load holds the file against the Compose specification's schema and rules.
func load(t *testing.T, l Lab) *types.Project {
	t.Helper()
	file, err := l.Compose()
	if err != nil {
		t.Fatal(err)
	}
	project, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{WorkingDir: t.TempDir(), ConfigFiles: []types.ConfigFile{{Content: file}}})
	if err != nil {
		t.Fatalf("%v\n%s", err, file)
	}
	return project
}

func TestEachContainerHasOnlyItsCapabilities(t *testing.T) {
	want := map[string][]string{
		"hub": {"NET_ADMIN", "NET_RAW", "SYS_ADMIN", "DAC_OVERRIDE", "CHOWN"}, "install": nil,
		"plain": nil, "plain-image": nil, "watcher": {"BPF", "NET_ADMIN", "PERFMON"},
	}
	inCompose, inPods := map[string][]string{}, map[string][]string{}
	for name, s := range load(t, example()).Services {
		if inCompose[name] = s.CapAdd; !slices.Equal(s.CapDrop, []string{"ALL"}) || s.Privileged || len(s.Ports) > 0 || s.ContainerName != "" {
			t.Errorf("%s: %+v", name, s)
		}
		if name != "install" && s.HealthCheck == nil {
			t.Errorf("%s has no health check", name)
		}
	}
	for _, pod := range example().Kubernetes().Pods {
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			inPods[c.Name] = nil
			for _, name := range c.SecurityContext.Capabilities.Add {
				inPods[c.Name] = append(inPods[c.Name], string(name))
			}
		}
	}
	if diff := cmp.Diff(want, inCompose) + cmp.Diff(want, inPods); diff != "" {
		t.Error(diff)
	}
	old := example()
	old.OldEngine = true
	if got := load(t, old).Services["watcher"].CapAdd; !slices.Equal(got, []string{"NET_ADMIN", "SYS_ADMIN"}) {
		t.Errorf("on an old engine: %v", got)
	}
}

func TestOnlyAnUplinkLeadsOut(t *testing.T) {
	modes := func(l Lab) map[string]string {
		project, found := load(t, l), map[string]string{}
		for name, s := range project.Services {
			found[name] = s.NetworkMode
		}
		for name, n := range project.Networks {
			if !n.Internal {
				t.Errorf("the network %s is not internal", name)
			}
		}
		return found
	}
	l := example()
	want := map[string]string{"hub": "", "install": "none", "plain": "none", "plain-image": "service:plain", "watcher": "none"}
	if got := modes(l); !maps.Equal(got, want) || l.Kubernetes().Pods[0].Spec.HostNetwork {
		t.Errorf("without an uplink: %v", got)
	}
	l.Network.Uplink, want["hub"] = new(blueprint.Uplink), "host"
	if got := modes(l); !maps.Equal(got, want) || !l.Kubernetes().Pods[0].Spec.HostNetwork {
		t.Errorf("with one: %v", got)
	}
}

func TestTextIsNotExpanded(t *testing.T) {
	if got := *load(t, example()).Services[Hub].Environment["TEXT"]; got != example().Owner["TEXT"] {
		t.Errorf("got %q", got)
	}
}
