//go:build unix

package results

import "pq5g/harness/internal/host"

func pointLatest(link, target string, owner host.User) error {
	if err := host.Repoint(link, target); err != nil {
		return err
	}
	return owner.Give(link)
}
