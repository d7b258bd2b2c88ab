package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pq5g/internal/document"
	"pq5g/internal/fault"
	"pq5g/internal/plaintext"
	"pq5g/validator"
)

func newDiscoverCommand() *cobra.Command {
	var options validator.DiscoverOptions
	cmd := &cobra.Command{
		Use:   "discover",
		Short: "List a Kubernetes namespace's network functions, and find their TLS ports",
		Long: `List the Services of a namespace with the pods behind them. A function's type comes from
its labels or its name, and whether a port speaks TLS from trying it.
pq5g validate --namespace examines the ports that are marked as targets.

Exits with 3 if the Services or their endpoints cannot be read, or no address can be reached.`,
		Example: "  pq5g discover --namespace free5gc --port-forward",
		Args:    cobra.NoArgs,
	}
	names := discoveryFlags(cmd, &options, "the Kubernetes `namespace` (default: the context's, or this pod's)")
	cmd.Flags().BoolVar(&options.ListOnly, "list-only", false, "ask only the API server, and try no port")
	cmd.Flags().DurationVar(&options.Timeout, "timeout", validator.DefaultPortTimeout, "limit for each try of a port")
	cmd.MarkFlagsMutuallyExclusive("list-only", "port-forward")
	output := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseBlankFlags(cmd, names...); err != nil {
			return err
		}
		if options.Timeout <= 0 {
			return fault.BadInputf("--timeout must be above zero")
		}
		doc, err := validator.Discover(cmd.Context(), options)
		if doc == nil {
			return err
		}
		warnOfGaps(cmd, doc)
		return errors.Join(emit(cmd, *output, doc, printDiscovery), err)
	}
	return cmd
}

// discoveryFlags returns their names, that of --namespace first.
func discoveryFlags(cmd *cobra.Command, o *validator.DiscoverOptions, namespaceUsage string) []string {
	flags := cmd.Flags()
	flags.StringVarP(&o.Namespace, "namespace", "n", "", namespaceUsage)
	clusterFlags(cmd, &o.Kubeconfig, &o.Context)
	flags.StringVar(&o.Selector, "selector", "", "only the Services that this label `selector` matches")
	flags.StringVar(&o.ClusterDomain, "cluster-domain", validator.DefaultClusterDomain, "the `domain` of the Services' FQDNs")
	flags.BoolVar(&o.All, "all", false, "also try the Services that are no network function")
	flags.BoolVar(&o.PortForward, "port-forward", false, "reach the pods through the API server, as from outside the cluster")
	return []string{"namespace", "kubeconfig", "context", "selector", "cluster-domain", "all", "port-forward"}
}

func warnOfGaps(cmd *cobra.Command, doc *document.Discovery) {
	for _, gap := range doc.Incomplete {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: could not read", plaintext.Line(gap))
	}
	for _, s := range doc.Services {
		if s.NFType != "" && s.ExternalName != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), plaintext.Line("warning: the Service "+s.Name+" stands for "+s.ExternalName+", which is not tried"))
		}
		for _, port := range passedOver(s) {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s %s, which is not taken for its SBI\n", plaintext.Line(s.Name), port)
		}
	}
}

// passedOver words the ports that are no target and yet might be an SBI: they answer in clear, or are silent on a ready
// pod. It leaves out those named as for metrics or the like.
func passedOver(s document.Service) (ports []string) {
	add := func(all []document.ServicePort, ready bool) {
		for _, p := range all {
			switch {
			case p.Target || p.Bearer == document.BearerManagement:
			case p.Speaks == document.SpeaksOther:
				ports = append(ports, fmt.Sprint("answers in clear on port ", p.Number))
			case ready && p.Unexposed && p.Error != "":
				ports = append(ports, fmt.Sprint("does not answer on its pods' port ", p.Number))
			}
		}
	}
	add(s.Ports, false)
	for _, e := range s.Endpoints {
		add(e.Ports, e.Ready)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func printDiscovery(w io.Writer, doc *document.Discovery) error {
	var out page
	rows := [][]string{{"NF", "SERVICE OR POD", "ADDRESS", "PORTS"}}
	var notes []string
	add := func(kind, name, address string, ports []document.ServicePort) {
		var cells []string
		for _, p := range ports {
			if cells = append(cells, portCell(p)); p.Error != "" {
				notes = append(notes, fmt.Sprintf("%s, port %d: %s", name, p.Number, p.Error))
			}
		}
		rows = append(rows, []string{kind, name, address, strings.Join(cells, ", ")})
	}
	services := slices.Clone(doc.Services)
	slices.SortStableFunc(services, func(a, b document.Service) int { return cmp.Compare(cmp.Or(a.NFType, "~"), cmp.Or(b.NFType, "~")) })
	functions := 0
	for _, s := range services {
		if add(s.NFType, s.Name, cmp.Or(s.ClusterIP, s.ExternalName, "headless"), s.Ports); s.NFType != "" {
			functions++
		}
		for _, e := range s.Endpoints {
			name := cmp.Or(e.Pod, "endpoint")
			if !e.Ready {
				name += " (not ready)"
			}
			add("", s.Name+"/"+name, e.Address, e.Ports)
		}
	}
	if len(services) > 0 {
		out.table("", rows)
		out.WriteString("\n")
	}
	for _, note := range notes {
		out.paragraph("Note: ", note)
	}
	summary := fmt.Sprintf("%d of the %d Services in %s are network functions.", functions, len(services), doc.Namespace)
	if functions > 0 && doc.Via != "none" {
		summary += " A * marks the targets of validate --namespace."
	}
	out.paragraph("", summary)
	_, err := io.WriteString(w, out.String())
	return err
}

func portCell(p document.ServicePort) string {
	cell := strings.TrimSpace(fmt.Sprintf("%s %d", p.Name, p.Number))
	switch {
	case p.Protocol != "TCP":
		cell += "/" + p.Protocol
	case p.Error != "":
		cell += " no answer"
	case p.Speaks != "":
		cell += map[string]string{document.SpeaksTLS: " TLS", document.SpeaksH2C: " HTTP/2 in clear", document.SpeaksOther: " in clear"}[p.Speaks]
	}
	if p.Target {
		cell += "*"
	}
	return cell
}
