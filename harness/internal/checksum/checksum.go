//go:build linux

// Package checksum measures on which paths kernel SCTP loses its checksums, and what cures that.
package checksum

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"pq5g/emulators"
	"pq5g/harness/internal/fabric"
	"pq5g/harness/internal/host"
	"pq5g/internal/document"
	"pq5g/internal/sctpsum"
	"pq5g/strongswan"
)

// Measure tries every path with every cure, each in network namespaces of its own.
// Beside the table it returns an error if a cell is inconclusive.
func Measure(ctx context.Context) (*document.SCTPChecksum, error) {
	if err := checkHost(); err != nil {
		return nil, err
	}
	doc := &document.SCTPChecksum{Schema: document.SCTPChecksumSchema, Kernel: host.Describe().Kernel}
	for _, path := range []string{document.PathVeth, document.PathXFRM, document.PathGateway, document.PathGatewayNAT} {
		for _, cure := range []string{document.CureNone, document.CureChecksumFill, document.CureOffloadOff} {
			doc.Cells = append(doc.Cells, document.ChecksumCell{Path: path, Cure: cure})
		}
	}
	var cells sync.WaitGroup
	for i := range doc.Cells {
		cells.Go(func() { conclude(&doc.Cells[i], try(ctx, &doc.Cells[i])) })
	}
	cells.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var open []error
	for _, c := range doc.Cells {
		if c.Outcome == document.ChecksumInconclusive {
			open = append(open, fmt.Errorf("%s with %s is inconclusive: %s", c.Path, c.Cure, c.Reason))
		}
	}
	return doc, errors.Join(open...)
}

func checkHost() error {
	const elsewhere = "pq5g run qore-ipsec --experiment sctp-checksum --runtime guest"
	if _, err := emulators.ResolveSCTP("kernel"); err != nil {
		return errors.New("this kernel has no SCTP; a guest has: " + elsewhere)
	}
	if _, err := strongswan.ResolveESP(strongswan.XFRM); errors.Is(err, unix.EPERM) {
		return errors.New("making network namespaces needs root")
	} else if err != nil {
		return errors.New("this kernel's XFRM cannot do ESP; a guest's can: " + elsewhere)
	}
	if _, err := exec.LookPath("iptables"); err != nil {
		return errors.New("iptables is not installed; a guest has it: " + elsewhere)
	}
	return nil
}

// conclude blames checksums only for a failure that came with checksum errors.
func conclude(c *document.ChecksumCell, failure error) {
	switch {
	case failure == nil:
		c.Outcome = document.ChecksumWorks
		return
	case c.ClientErrors != nil && *c.ClientErrors+*c.ServerErrors > 0:
		c.Outcome = document.ChecksumFails
	default:
		c.Outcome = document.ChecksumInconclusive
	}
	c.Reason = failure.Error()
}

// try builds a cell's path and uses it. The namespaces are new, so their counts begin at zero.
func try(ctx context.Context, c *document.ChecksumCell) error {
	p := layOut(c.Path, c.Cure)
	f, err := fabric.Build(p.network, fabric.Hooks{Run: func(argv ...string) error {
		if out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, strings.TrimSpace(string(out)))
		}
		return nil
	}})
	if err != nil {
		return err
	}
	defer f.Close()
	in := func(name string, do func() error) error {
		n, err := f.Node(name)
		if err != nil {
			return err
		}
		return n.Do(do)
	}
	if err := p.protect(in); err != nil {
		return fmt.Errorf("setting XFRM up: %w", err)
	}
	failure := p.associate(in)
	var counts [2]uint64
	for i, name := range []string{client, server} {
		if err := in(name, func() (err error) { counts[i], err = sctpsum.KernelErrors(); return err }); err != nil {
			return err
		}
	}
	c.ClientErrors, c.ServerErrors = &counts[0], &counts[1]
	return failure
}
