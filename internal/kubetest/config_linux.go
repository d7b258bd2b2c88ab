package kubetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
`

// The audit log holds what service accounts ask for.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]
`

// The tests may run where root cannot lower an OOM score or raise a limit, and on a disk that is nearly full.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://%s/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
featureGates: {KubeletInUserNamespace: true}
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/volume-plugins
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%%", imagefs.available: "0%%"}
`

const containerdConfig = `version = 2
root = "%[1]s/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "%[1]s/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %[2]q
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = %[3]q
conf_dir = "%[1]s/cni"
`

const cniConfig = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [
  {"type": "ptp", "ipam": {"type": "host-local", "subnet": %q, "routes": [{"dst": "0.0.0.0/0"}]}}]}
`

func (c *Cluster) writeConfiguration() error {
	for _, folder := range []string{"logs", "etcd", "cni", "home"} {
		if err := os.Mkdir(filepath.Join(c.dir, folder), 0o700); err != nil {
			return err
		}
	}
	cert, key, err := selfSigned()
	if err != nil {
		return err
	}
	token := rand.Text()
	c.Kubeconfig = filepath.Join(c.dir, "kubeconfig")
	for name, text := range map[string]string{
		"cluster.sh":        script,
		"cert.pem":          cert,
		"key.pem":           key,
		"tokens.csv":        token + ",admin,admin,system:masters\n",
		"kubeconfig":        c.kubeconfig(token),
		"audit.yaml":        auditPolicy,
		"kubelet.yaml":      fmt.Sprintf(kubeletConfig, c.dir),
		"containerd.toml":   fmt.Sprintf(containerdConfig, c.dir, pauseImage, c.tools.cni),
		"cni/pods.conflist": fmt.Sprintf(cniConfig, pods),
	} {
		if err := os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) kubeconfig(token string) string {
	return fmt.Sprintf(kubeconfig, c.relay.Addr(), filepath.Join(c.dir, "cert.pem"), token)
}

// selfSigned makes the API server's certificate, and the key that also signs the tokens of service accounts.
func selfSigned() (cert, key string, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "kubernetes"},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(0, 0, 7),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(NodeIP), net.IPv4(10, 96, 0, 1)},
		IsCA:        true, BasicConstraintsValid: true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return "", "", err
	}
	keyDER, err := x509.MarshalECPrivateKey(private)
	if err != nil {
		return "", "", err
	}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return encode("CERTIFICATE", certDER), encode("EC PRIVATE KEY", keyDER), nil
}
