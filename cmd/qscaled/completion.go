package main

import (
	"errors"

	"github.com/spf13/cobra"
)

// addCompletion adds cobra's own command, which by itself takes an unknown shell for a request for help.
// It must follow SetOut, since the command keeps the writer that it finds.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if cmd, _, err := root.Find([]string{"completion"}); err == nil {
		cmd.Args = func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("there is no completion for that shell: name bash, zsh, fish or powershell")
			}
			return nil
		}
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
}

func completeFlag(cmd *cobra.Command, flag string, choices ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}
