package http_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	httpsource "github.com/qscaled/qscaled/sources/http"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"ready": 120, "in_flight": 8}`)
	}))
	source, err := new(httpsource.Connector).Open(httpsource.Config{URL: server.URL})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	defer source.Close()

	queue, err := source.Read(context.Background())
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(queue.Ready, "waiting,", *queue.InFlight, "in flight")
	// Output: 120 waiting, 8 in flight
}
