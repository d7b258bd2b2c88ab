package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	"pq5g/internal/fault"
)

var updateCommands = flag.Bool("update-commands", false, "rewrite docs/commands.md")

// pageOf gives a command's place in docs/. A subcommand without one has its parent's.
var pageOf = map[string]string{
	"run": "labs.md", "list": "labs.md", "paper": "results.md", "report": "result-directory.md", "verify": "result-directory.md",
	"compare": "studies.md#compare", "export": "containers.md#stand-alone-files", "serve": "console.md",

	"up": "labs.md#a-lab-by-hand", "status": "labs.md#a-lab-by-hand", "exec": "labs.md#a-lab-by-hand",
	"logs": "labs.md#a-lab-by-hand", "down": "labs.md#a-lab-by-hand", "lab": "labs/README.md",

	"validate": "validator.md", "discover": "kubernetes.md", "probe": "probe.md", "bench": "bench.md", "handshake": "tls.md#one-handshake",
	"algorithms": "algorithms.md", "pki": "pki.md", "watch": "watch.md", "watch verify": "watch.md#the-log", "capture": "watch.md#capture",
	"ike": "ipsec.md#probing-a-gateway", "tunnels": "ipsec.md#checking-live-tunnels", "emulate": "emulators.md", "emulate gnb": "gnb.md",
	"emulate tls-server": "tls.md#the-reference-server", "emulate withdraw": "core.md#deregistering-ues",

	"doctor": "labs.md#set-up-and-privilege", "setup": "labs.md#set-up-and-privilege", "selftest": "selftest.md",
	"sctp-checksum": "kernel-paths.md#sctp-checksums", "completion": "install.md#shell-completion",
}

const commandsIntro = `# Commands

<!-- Generated from the commands by make generate. -->

Each name links to its page. ` + "`pq5g COMMAND --help`" + ` lists the flags, and ` + "`pq5g --version`" + ` names the build.
`

const exitCodes = `
## Exit codes

| Code | Meaning |
|---|---|
| %d | Done, and nothing that was asked for failed |
| %d | A step, a gate or an expectation failed |
| %d | Bad usage or input |
| %d | Could not run: a target is unreachable, the host lacks something, or a lab did not come up |

` + "`exec` exits with its command's code, and `make` with 2 for any failure. [Troubleshooting](troubleshooting.md) explains the messages.\n"

func commandRows(t *testing.T, cmd *cobra.Command, page string) string {
	if cmd.Hidden {
		return ""
	}
	name := strings.TrimPrefix(cmd.CommandPath(), "pq5g ")
	if page = cmp.Or(pageOf[name], page); page == "" {
		t.Errorf("add %s to pageOf", name)
	}
	arguments := ""
	if _, rest, ok := strings.Cut(cmd.Use, " "); ok {
		arguments = " `" + strings.ReplaceAll(rest, "|", `\|`) + "`"
	}
	rows := fmt.Sprintf("| [`%s`](%s)%s | %s |\n", name, page, arguments, cmd.Short)
	if name != "completion" { // whose line names the shells
		for _, sub := range cmd.Commands() {
			rows += commandRows(t, sub, page)
		}
	}
	return rows
}

func TestCommandsPageIsCurrent(t *testing.T) {
	root, rows := newRootCommand(), map[string]string{}
	for _, cmd := range root.Commands() {
		rows[cmd.GroupID] += commandRows(t, cmd, "")
	}
	want := commandsIntro
	for _, group := range root.Groups() {
		want += fmt.Sprintf("\n## %s\n\n| Command | Does |\n|---|---|\n%s", strings.TrimSuffix(group.Title, ":"), rows[group.ID])
	}
	if rows[""] != "" {
		t.Errorf("these are in no group:\n%s", rows[""])
	}
	want += fmt.Sprintf(exitCodes, fault.None, fault.Failed, fault.BadInput, fault.CouldNotRun)
	const path = "../../docs/commands.md"
	if *updateCommands {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, _ := os.ReadFile(path)
	if diff := gocmp.Diff(string(got), want); diff != "" {
		t.Errorf("docs/commands.md is out of date: run this test with -update-commands\n%s", diff)
	}
}
