package kubetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// tools says where the programs are.
type tools struct {
	path string // a value for PATH
	cni  string // the folder of the CNI plugins
}

func findTools(toolDir string, withNode bool) (tools, error) {
	found := tools{path: toolDir + ":" + os.Getenv("PATH") + ":/usr/sbin:/sbin"}
	folders := filepath.SplitList(found.path)
	programs := []string{"etcd", "kube-apiserver", "kubectl", "helm", "ip", "nsenter", "unshare"}
	if withNode {
		programs = append(programs, "kubelet", "kube-scheduler", "kube-controller-manager", "kube-proxy", "containerd", "ctr", "runc", "iptables")
	}
	for _, program := range programs {
		if folderOf(program, folders) == "" {
			return found, fmt.Errorf("%s: %w", program, exec.ErrNotFound)
		}
	}
	if withNode {
		found.cni = folderOf("ptp", []string{filepath.Join(folderOf("kubelet", folders), "../lib/cni"), "/usr/lib/cni", "/opt/cni/bin"})
		if found.cni == "" {
			return found, fmt.Errorf("the CNI plugin ptp: %w", exec.ErrNotFound)
		}
	}
	return found, nil
}

func folderOf(program string, folders []string) string {
	i := slices.IndexFunc(folders, func(folder string) bool {
		_, err := os.Stat(filepath.Join(folder, program))
		return err == nil
	})
	if i < 0 {
		return ""
	}
	return folders[i]
}
