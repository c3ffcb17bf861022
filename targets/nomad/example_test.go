package nomad_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/qscaled/qscaled/scaler"
	"github.com/qscaled/qscaled/targets/nomad"
)

// This removes one worker, once it is idle.
func Example() {
	target, err := new(nomad.Connector).Open(nomad.Config{
		Job:       "mail",
		Address:   "https://nomad.example.com:4646",
		TLS:       nomad.TLS{CAFile: "/etc/nomad/ca.pem"},
		BusyProbe: nomad.BusyProbe{Port: "status", Deadline: 30 * time.Minute},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer target.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	workers, err := target.Read(ctx)
	if err == nil {
		err = target.Scale(ctx, max(0, workers.Desired-1), "the queue is empty")
	}
	if errors.Is(err, scaler.ErrBlocked) {
		fmt.Println("try again later:", err)
	} else if err != nil {
		fmt.Println(err)
	}
}
