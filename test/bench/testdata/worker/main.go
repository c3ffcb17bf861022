// Command worker sleeps through each RabbitMQ message, and reports how long the message had waited.
// A message is "SENT_UNIX_NANOS SLEEP_NANOS".
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os/signal"
	"sync"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func main() {
	url := flag.String("url", "", "the broker")
	concurrency := flag.Int("concurrency", 1, "messages to run at once")
	prefetch := flag.Int("prefetch", 1, "messages to hold at once, running or not")
	startup := flag.Duration("startup", 0, "time before the first message is taken")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	select {
	case <-ctx.Done():
		return
	case <-time.After(*startup):
	}

	connection, err := amqp.Dial(*url)
	check(err)
	channel, err := connection.Channel()
	check(err)
	check(channel.Qos(*prefetch, 0, false))
	deliveries, err := channel.ConsumeWithContext(ctx, "jobs", "", false, false, false, false, nil)
	check(err)
	var slots sync.WaitGroup
	for range *concurrency {
		slots.Go(func() {
			for delivery := range deliveries {
				if ctx.Err() != nil {
					return
				}
				var sent, sleep int64
				_, err := fmt.Sscan(string(delivery.Body), &sent, &sleep)
				check(err)
				waited := time.Since(time.Unix(0, sent))
				time.Sleep(time.Duration(sleep))
				check(channel.Publish("", "waits", false, false, amqp.Publishing{Body: fmt.Append(nil, waited.Seconds())}))
				check(delivery.Ack(false))
			}
		})
	}
	slots.Wait()
	// This returns the messages that were fetched but not started.
	check(connection.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
