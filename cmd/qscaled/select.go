package main

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/setting/label"
)

// A selectFlag is the value of --select. Giving it twice is the same as joining the two with a comma.
type selectFlag struct {
	texts    []string
	selector label.Selector
}

func addSelectFlag(cmd *cobra.Command) *selectFlag {
	flag := &selectFlag{}
	cmd.Flags().Var(flag, "select", "only the pools that have all of these labels, such as team=mail,tier=gold")
	return flag
}

func (*selectFlag) Type() string { return "LABELS" }

func (f *selectFlag) String() string { return f.selector.String() }

func (f *selectFlag) Set(text string) (err error) {
	f.texts = append(f.texts, text)
	f.selector, err = label.ParseSelector(f.texts...)
	return err
}

// choice combines the flag with a command's optional pool.
func (f *selectFlag) choice(args []string) (api.Choice, error) {
	if len(args) > 0 && f.selector != nil {
		return api.Choice{}, usageError{errors.New("give a pool's name or --select, not both")}
	}
	return api.Choice{Name: cmp.Or(args...), Selector: f.selector}, nil
}
