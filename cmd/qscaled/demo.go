package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/qscaled/qscaled/internal/config"
	"github.com/qscaled/qscaled/internal/simulate/demo"
	"github.com/qscaled/qscaled/internal/store/state"
)

func (a *app) demoCommand() *cobra.Command {
	var (
		options = demo.Options{Version: buildVersion()}
		listen  string
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch the daemon handle a batch of 50,000 messages",
		Long:  "Runs the real daemon on a simulated queue and workers, with timings shortened to about 80 seconds, and ends on its report.\nIt needs no server and no configuration.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if !(options.Speed >= 0.1 && options.Speed <= 10) {
				return usageError{errors.New("--speed must be from 0.1 to 10")}
			}
			options.Listener, err = net.Listen("tcp", listen)
			if err != nil && !cmd.Flags().Changed("listen") {
				options.Listener, err = net.Listen("tcp", "127.0.0.1:0")
			}
			if err != nil {
				return fmt.Errorf("%w: choose another address with --listen", err)
			}
			defer options.Listener.Close()
			if options.StateDir, err = os.MkdirTemp("", "qscaled-demo-"); err != nil {
				return err
			}
			defer os.RemoveAll(options.StateDir)

			options.Out = cmd.OutOrStdout()
			options.Terminal, _ = a.terminalOf(cmd)
			fmt.Fprintf(options.Out, "Document workers, 4 to 100 of them, spend their time waiting on a conversion service.\n"+
				"Dashboard: http://%[1]s\nAlso try:  qscaled explain ingest --addr %[1]s\nThe token for pause and pin is in %[2]s\n",
				options.Listener.Addr(), filepath.Join(options.StateDir, state.TokenFileName))
			return demo.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", config.DefaultListen, "`ADDRESS` of the dashboard; a free port is used if the default is taken")
	cmd.Flags().Float64Var(&options.Speed, "speed", 1, "run this many times faster")
	cmd.Flags().BoolVar(&options.Repeat, "repeat", false, "keep going, batch after batch, until interrupted")
	return cmd
}
