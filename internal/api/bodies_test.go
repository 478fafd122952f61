package api

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRecordsSurviveJSON(t *testing.T) {
	sent := []*kgo.Record{
		{Topic: "orders", Key: nil, Value: []byte{}, Partition: 2, Offset: 1<<53 + 1},
		{Topic: "orders", Key: []byte{}, Value: nil, Headers: []kgo.RecordHeader{{Key: "null"}, {Key: "\xff", Value: []byte{}}}},
		{Topic: "orders", Key: []byte("\xff\x00"), Value: []byte("\xc3(")},
	}
	data, err := json.Marshal(Traffic{Records: RecordsOf(sent)})
	var traffic Traffic
	if err == nil {
		err = json.Unmarshal(data, &traffic)
	}
	if got := KafkaRecords("orders", traffic.Records); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("%s gave other records: %v", data, err)
	}
}
