package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addCompletion adds the command completion, and says what a shell offers for each argument and flag.
// Most of that follows from the placeholders in the help.
func addCompletion(root *cobra.Command) {
	arguments, flags := argumentCompletions(), flagCompletions()
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd.ValidArgs == nil {
			cmd.ValidArgsFunction = completeArgument(arguments)
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if _, has := cmd.GetFlagCompletionFunc(f.Name); has || f.NoOptDefVal != "" {
				return
			}
			for _, key := range flagKeys(cmd, f) {
				if complete, ok := flags[key]; ok {
					completeFlag(cmd, f.Name, complete)
					return
				}
			}
			completeFlag(cmd, f.Name, byPlaceholder(f))
		})
	})
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" { // which would exit with 0 for an unknown shell
			cmd.Short = "Print the completion script for bash, zsh, fish or powershell"
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

// flagKeys are a flag's possible keys in flagCompletions, the narrowest first.
func flagKeys(cmd *cobra.Command, f *pflag.Flag) []string {
	return []string{strings.TrimPrefix(cmd.CommandPath(), "pq5g ") + " --" + f.Name, "--" + f.Name}
}

// completeFlag lets a flag that takes a list with commas complete each item.
func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if cmd.Flag(name).Value.Type() == "stringSlice" {
		complete = afterCommas(complete)
	}
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // fails only for a flag that has one
}

// completeArgument goes by the word of the usage line that stands for the next argument.
func completeArgument(byWord map[string]cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		words := strings.Fields(cmd.Use)[1:]
		if end := slices.IndexFunc(words, func(w string) bool { return w == "|" || strings.Contains(w, "--") }); end >= 0 {
			words = words[:end]
		}
		word := ""
		if len(args) < len(words) {
			word = words[len(args)]
		} else if len(words) > 0 && strings.Contains(words[len(words)-1], "...") {
			word = words[len(words)-1]
		}
		if complete, ok := byWord[strings.Trim(word, "[]{}.")]; ok {
			return complete(cmd, args, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func byPlaceholder(f *pflag.Flag) cobra.CompletionFunc {
	placeholder, usage := pflag.UnquoteUsage(f)
	switch {
	case strings.Contains(placeholder, "|"):
		return oneOf(strings.Split(placeholder, "|")...)
	case placeholder == "folder" || placeholder == "directory":
		return folders
	case slices.Contains(strings.Fields(strings.ToLower(strings.ReplaceAll(usage, ",", " "))), "file") || placeholder == "PATH":
		return files
	}
	return cobra.NoFileCompletions
}

func files(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func folders(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func oneOf[S ~string](values ...S) cobra.CompletionFunc {
	return offer(func() []S { return values }, func(s S) string { return string(s) })
}

// offer lists only once a shell asks. A name may be followed by a tab and its description.
func offer[T any](list func() []T, name func(T) string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (found []string, _ cobra.ShellCompDirective) {
		for _, item := range list() {
			if strings.HasPrefix(name(item), typed) {
				found = append(found, name(item))
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// orFiles has the shell offer files where no name fits.
func orFiles(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		found, _ := complete(cmd, args, typed)
		return found, cobra.ShellCompDirectiveDefault
	}
}

func afterCommas(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		last := strings.LastIndex(typed, ",") + 1
		found, directive := complete(cmd, args, typed[last:])
		for i := range found {
			found[i] = typed[:last] + found[i]
		}
		return found, directive
	}
}
