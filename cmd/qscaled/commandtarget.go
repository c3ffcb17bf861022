package main

import (
	"path/filepath"
	"strings"

	"github.com/qscaled/qscaled/internal/config/starter"
	"github.com/qscaled/qscaled/targets/command"
)

// commandLabel leaves out the arguments, which may hold secrets.
func commandLabel(c command.Config) string { return filepath.Base(strings.Fields(c.Scale[0])[0]) }

// commandStarters are the two shipped scripts, and then a user's own program.
func commandStarters() []starter.Target {
	script := func(platform, nameKey, comment string) starter.Target {
		return starter.Target{Type: platform, NameKey: nameKey, Write: func(f *starter.Form, name string) string {
			f.Comment(comment)
			writeCommand(f, "qscaled-"+platform, name)
			return strings.TrimSuffix(strings.TrimSuffix(name, ".service"), "@")
		}}
	}
	return []starter.Target{
		script("supervisor", "program", `If Supervisor's socket is not /var/run/supervisor.sock, add "--server", "PATH" to both lists.`),
		script("systemd", "template", `For the units of a user's own systemd, put "--user" second in both lists.`),
		{Type: "command", NameKey: "path", Write: func(f *starter.Form, path string) string {
			f.Comment(`read prints {"desired": 3, "ready": 2}, and scale gets the count as its last argument.`)
			writeCommand(f, path)
			return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		}},
	}
}

func writeCommand(f *starter.Form, program string, arguments ...string) {
	f.Set("type", "command")
	for _, action := range []string{"read", "scale"} {
		f.SetItems(action, append([]string{program, action}, arguments...))
	}
}
