//go:build clients

package clients_test

import "github.com/kraftchaos/kraftchaos/internal/test/driver"

// subject is a library in one role, with one choice of settings.
type subject struct {
	library  library
	role     driver.Role
	profile  string
	settings string
	// breaks names the checks that docs/clients.md explains. If any other check breaks, the test fails.
	breaks string
}

const (
	defaults = "defaults"
	safest   = "safest"
)

// Each library and role has its defaults, and then its safest settings. Those also give up on a silent broker within 5 seconds.
var subjects = []subject{
	{franz, driver.Producer, defaults, "", ""},
	{franz, driver.Producer, safest, "ProduceRequestTimeout=3s RequestTimeoutOverhead=2s MetadataMinAge=250ms", ""},
	{franz, driver.Consumer, defaults, "", ""},
	{franz, driver.Consumer, safest, "DisableAutoCommit=true FetchMaxWait=500ms RequestTimeoutOverhead=4s MetadataMinAge=250ms", ""},

	{sarama, driver.Producer, defaults, "", "no-loss no-duplicates progress"},
	{sarama, driver.Producer, safest,
		"Producer.RequiredAcks=-1 Producer.Idempotent=true Net.MaxOpenRequests=1 Producer.Retry.Max=1000 Producer.Timeout=3s Net.ReadTimeout=5s", ""},
	{sarama, driver.Consumer, defaults, "", "progress"},
	{sarama, driver.Consumer, safest, "Consumer.Offsets.AutoCommit.Enable=false Net.ReadTimeout=5s", ""},

	{kafkaGo, driver.Producer, defaults, "", "no-loss in-order"},
	{kafkaGo, driver.Producer, safest, "RequiredAcks=all MaxAttempts=1000 WriteTimeout=5s MetadataTTL=1s BatchTimeout=10ms", "no-duplicates"},
	{kafkaGo, driver.Consumer, defaults, "", "all-consumed progress"},
	{kafkaGo, driver.Consumer, safest, "FetchMessage=true MaxWait=3s", "progress"},

	{confluent, driver.Producer, defaults, "", "no-duplicates in-order"},
	{confluent, driver.Producer, safest, "enable.idempotence=true request.timeout.ms=3000 socket.timeout.ms=5000 socket.connection.setup.timeout.ms=5000", ""},
	{confluent, driver.Consumer, defaults, "", ""},
	{confluent, driver.Consumer, safest, "enable.auto.offset.store=false socket.timeout.ms=4000 socket.connection.setup.timeout.ms=5000", ""},

	{java, driver.Producer, defaults, "", ""},
	{java, driver.Producer, safest, "delivery.timeout.ms=2147483647 request.timeout.ms=5000 socket.connection.setup.timeout.ms=5000", ""},
	{java, driver.Consumer, defaults, "", ""},
	{java, driver.Consumer, safest, "enable.auto.commit=false request.timeout.ms=5000 socket.connection.setup.timeout.ms=5000", ""},

	{kafkaJS, driver.Producer, defaults, "", "no-duplicates in-order progress"},
	{kafkaJS, driver.Producer, safest, "idempotent=true serial=true timeout=3000 requestTimeout=5000 metadataMaxAge=5000 retry.retries=1000 retry.maxRetryTime=1000", "progress"},
	{kafkaJS, driver.Consumer, defaults, "", "progress"},
	{kafkaJS, driver.Consumer, safest, "maxWaitTimeInMs=500 requestTimeout=5000 metadataMaxAge=5000 retry.maxRetryTime=1000", ""},

	{aiokafka, driver.Producer, defaults, "", "no-loss no-duplicates progress"},
	{aiokafka, driver.Producer, safest, "enable_idempotence=True request_timeout_ms=5000", ""},
	{aiokafka, driver.Consumer, defaults, "", "no-hang progress"},
	{aiokafka, driver.Consumer, safest, "enable_auto_commit=False request_timeout_ms=5000", ""},

	{confluentPython, driver.Producer, defaults, "", "no-duplicates in-order"},
	{confluentPython, driver.Producer, safest, "enable.idempotence=true request.timeout.ms=3000 socket.timeout.ms=5000 socket.connection.setup.timeout.ms=5000", ""},
	{confluentPython, driver.Consumer, defaults, "", ""},
	{confluentPython, driver.Consumer, safest, "enable.auto.offset.store=false socket.timeout.ms=4000 socket.connection.setup.timeout.ms=5000", ""},
}

func (s subject) name() string { return s.library.name + "/" + string(s.role) + "/" + s.profile }
