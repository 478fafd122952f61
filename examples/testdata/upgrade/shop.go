// Package shop uses the parts of testcontainers-go 0.40 that changed in 0.42.
package shop

import (
	"context"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/go-connections/nat"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/modules/kafka"
	"github.com/testcontainers/testcontainers-go/wait"
)

// StartDatabase starts a database, and returns its port.
func StartDatabase(ctx context.Context) (int, error) {
	port := nat.Port("5432/tcp")
	db, err := testcontainers.Run(ctx, "postgres:17",
		testcontainers.WithHostConfigModifier(func(config *container.HostConfig) { config.ShmSize = 1 << 28 }),
		testcontainers.WithWaitStrategy(wait.ForListeningPort(port)))
	if err != nil {
		return 0, err
	}
	mapped, err := db.MappedPort(ctx, port)
	return mapped.Int(), err
}

// StartKafka uses one of testcontainers' own modules.
func StartKafka(ctx context.Context) (*kafka.KafkaContainer, error) {
	return kafka.Run(ctx, "confluentinc/confluent-local:7.5.0")
}
