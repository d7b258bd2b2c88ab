package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"pq5g/internal/fault"
	"pq5g/internal/nodeconfig"
	"pq5g/internal/provision"
	"pq5g/internal/subscribers"
)

func newProvisionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "provision --config FILE --url URL",
		Short:  "Put a UDR's subscribers into the MongoDB of free5GC or QORE",
		Hidden: true,
		Args:   cobra.NoArgs,
	}
	flags := cmd.Flags()
	load := nodeFlags(cmd)
	url := flags.String("url", "", "the database's `URL`")
	layout := flags.String("layout", string(provision.Free5GC), "free5gc or qore")
	timeout := flags.Duration("timeout", time.Minute, "for all of it")
	requireFlag(cmd, "url")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		node, err := load("udr")
		l := provision.Layout(*layout)
		switch {
		case err != nil:
			return err
		case l != provision.Free5GC && l != provision.QORE:
			return fault.BadInputf("--layout is %q: want free5gc or qore", l)
		case node.UDR == nil || len(node.UDR.Subscribers) == 0:
			return fault.BadInputf("there are no subscribers: give udr.subscribers or --subscribers")
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		if err := l.Insert(ctx, *url, node.Network, node.UDR.Subscribers); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%d subscribers are in the database %s\n", len(node.UDR.Subscribers), l.Database())
		return err
	}
	return cmd
}

// nodeFlags adds --config and --subscribers. The function that it returns reads the files, for a role.
func nodeFlags(cmd *cobra.Command) func(role string) (*nodeconfig.Node, error) {
	path := cmd.Flags().String("config", "", "the node's configuration `FILE`")
	people := cmd.Flags().String("subscribers", "", "a CSV or YAML `FILE` with the UDR's subscribers, in place of those in its configuration")
	requireFlag(cmd, "config")
	return func(role string) (*nodeconfig.Node, error) {
		node, err := nodeconfig.Load(*path)
		if err != nil || *people == "" {
			return node, err
		}
		if role != "udr" {
			return nil, fault.BadInputf("--subscribers is for the udr and the gnb, not the %s", role)
		}
		if node.UDR == nil {
			node.UDR = new(nodeconfig.UDR)
		}
		node.UDR.Subscribers, err = subscribers.Load(*people, subscribers.Keys{})
		return node, err
	}
}
