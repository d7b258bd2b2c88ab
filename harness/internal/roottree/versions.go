package roottree

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Versions returns the versions of what matters in the root tree at root. One that cannot be read is empty.
func Versions(root string) map[string]string {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(root, name))
		return strings.TrimSpace(string(text))
	}
	versions := map[string]string{"debian": read("etc/debian_version"), "strongswan": read("usr/lib/ipsec/version"), "openssl": ""}
	if m := regexp.MustCompile(`(?ms)^Package: openssl$.*?^Version: (\S+)`).FindStringSubmatch(read("var/lib/dpkg/status")); m != nil {
		versions["openssl"] = m[1]
	}
	return versions
}
