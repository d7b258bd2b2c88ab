package containers

import (
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
)

const (
	tunDevice = "/dev/net/tun"
	installer = "install"
)

// Compose returns the lab's Compose file. It has no fixed name, address or port, so --project-name is all that two need to coexist.
func (l Lab) Compose() ([]byte, error) {
	project := types.Project{
		Name: l.Name, Services: types.Services{}, Volumes: types.Volumes{},
		Networks: types.Networks{"default": {Internal: true}},
	}
	for _, c := range l.containers() {
		project.Services[c.name] = l.service(c)
		for _, v := range c.volumes() {
			project.Volumes[v.name] = types.VolumeConfig{}
		}
		if c.name != c.node {
			project.Services[installer] = types.ServiceConfig{ContainerSpec: types.ContainerSpec{
				Image: l.Image, Entrypoint: installCommand(), NetworkMode: "none", CapDrop: []string{"ALL"}, Volumes: composeVolumes(c.volumes()[:1]),
			}}
		}
	}
	return project.MarshalYAML()
}

func (l Lab) service(c container) types.ServiceConfig {
	s := types.ServiceConfig{ContainerSpec: types.ContainerSpec{
		Image: c.image, Entrypoint: c.command, User: "0:0",
		CapDrop: []string{"ALL"}, CapAdd: c.capabilities, SecurityOpt: []string{"no-new-privileges=true", "label=disable"}, // SELinux would keep them from the hub's socket
		Tmpfs: []string{"/run", "/tmp:exec"}, Volumes: composeVolumes(c.volumes()),
		StopGracePeriod: new(types.Duration(l.grace())),
	}}
	s.HealthCheck = &types.HealthCheckConfig{
		Test: append([]string{"CMD"}, c.healthCheck()...), Interval: new(types.Duration(l.checkEvery())),
	}
	if l.standsAlone() {
		s.HealthCheck.StartPeriod = new(types.Duration(5 * time.Minute))
	}
	if c.mounts() {
		s.SecurityOpt = append(s.SecurityOpt, "apparmor=unconfined")
	}
	if c.tun {
		s.Devices = []types.DeviceMapping{{Source: tunDevice, Target: tunDevice, Permissions: "rw"}}
	}
	if c.environment != nil {
		s.Environment = types.MappingWithEquals{}
		for name, value := range c.environment {
			s.Environment[name] = new(literal(value))
		}
	}
	after := func(service, condition string) {
		s.DependsOn[service] = types.ServiceDependency{Condition: condition, Required: true}
	}
	if c.name == Hub {
		if l.Network.Uplink != nil {
			s.NetworkMode = "host"
		}
		if l.standsAlone() {
			s.Volumes = append(s.Volumes, types.ServiceVolumeConfig{
				Type: types.VolumeTypeBind, Source: "./results", Target: OutDir, Bind: &types.ServiceVolumeBind{CreateHostPath: true},
			})
		}
		return s
	}
	// With one process list, a step can measure another node's process, and the kernel ends all when the hub ends.
	s.Pid, s.DependsOn = "service:"+Hub, types.DependsOnConfig{}
	after(Hub, types.ServiceConditionStarted)
	if c.name == c.node {
		s.Hostname, s.NetworkMode = c.node, "none"
	} else {
		s.NetworkMode = "service:" + c.node
		after(c.node, types.ServiceConditionStarted)
		after(installer, types.ServiceConditionCompletedSuccessfully)
	}
	return s
}

func composeVolumes(volumes []volume) (all []types.ServiceVolumeConfig) {
	for _, v := range volumes {
		all = append(all, types.ServiceVolumeConfig{Type: types.VolumeTypeVolume, Source: v.name, Target: v.path, ReadOnly: v.readOnly})
	}
	return all
}

// literal keeps Compose and Kubernetes from expanding a variable in text.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
