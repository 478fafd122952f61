// Command shop places an order every few milliseconds, until it is stopped.
// KAFKA_BROKERS is a comma-separated list of brokers, and KAFKA_TOPIC names the topic.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"example.com/orders"
)

func main() {
	brokers, topic := os.Getenv("KAFKA_BROKERS"), os.Getenv("KAFKA_TOPIC")
	if brokers == "" || topic == "" {
		log.Fatal("set KAFKA_BROKERS and KAFKA_TOPIC")
	}
	publisher := orders.NewPublisher(strings.Split(brokers, ","), topic)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, publisher.Close)

	for ticks := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-ticks {
		id := rand.Text()
		if err := publisher.Publish(ctx, []byte(id), fmt.Appendf(nil, `{"id":%q,"cents":1999}`, id)); err != nil {
			log.Printf("order %s: %v", id, err)
		}
	}
}
