package load

import (
	"bytes"
	"compress/gzip"
	"context"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kraftchaos/kraftchaos/harness/workload"
)

func TestABadLoadIsExplained(t *testing.T) {
	publish := func(context.Context, []byte, []byte) error { return nil }
	for want, parts := range map[string][]workload.Part{
		"nothing produces":                    {workload.Consumer{}},
		"pass a Producer":                     {&workload.Producer{}},
		"is not a part":                       {nil},
		"Producer.Rate is negative":           {workload.Producer{Rate: -1}},
		`did you mean "all"`:                  {workload.Producer{Acks: "al"}},
		"would ignore Acks":                   {workload.Producer{Publish: publish, Acks: workload.AcksLeader}},
		`did you mean "share"`:                {workload.Producer{}, workload.Consumer{Protocol: "shared"}},
		"give each its own load":              {workload.Producer{}, workload.FromWire{}},
		"several Formats":                     {workload.Producer{}, workload.Key(), workload.Header("id")},
		"topic orders is written twice":       {workload.Producer{}, workload.Transform{To: "orders"}},
		"would never get on":                  {workload.Producer{}, workload.Transform{To: "out", AbortEvery: 1}},
		"set FromWire.Identify":               {workload.FromWire{}, workload.Transform{To: "out"}},
		"that Keys and Size leave the id":     {workload.Producer{Keys: 3}, workload.Key()},
		"a Publish function gets no headers,": {workload.Producer{Publish: publish}, workload.Header("id")},
	} {
		if err := Validate("orders", parts...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnIDIsFoundHoweverItIsWrapped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		own, other, id := newIDs(workload.Format{}), newIDs(workload.Format{}), rapid.IntRange(1, math.MaxInt32).Draw(t, "id")
		wrapped := []byte(rapid.String().Draw(t, "before") + own.text(id) + rapid.StringMatching(`[0-9x]*.*`).Draw(t, "after"))
		for _, record := range []workload.Record{{Key: wrapped}, {Value: wrapped}, {Headers: map[string][]byte{"a": nil, "b": wrapped}}} {
			if own.identify(record) != id || other.identify(record) != 0 {
				t.Fatalf("found %d, and another load %d", own.identify(record), other.identify(record))
			}
		}
	})
}

func TestPaddingKeepsTheIDAndDoesNotCompress(t *testing.T) {
	for name, format := range map[string]workload.Format{"none": {}, "key": workload.Key(), "json": workload.JSONPath("order.id")} {
		for _, size := range []int{45, 60, 10_000} {
			own := newIDs(format)
			record := own.build(7, workload.Producer{Size: size})
			var packed bytes.Buffer
			writer := gzip.NewWriter(&packed)
			_, _ = writer.Write(record.Value)
			_ = writer.Close()
			if len(record.Value) != size || own.identify(record) != 7 || packed.Len() < size*8/10 {
				t.Errorf("format %s, size %d: %d bytes pack into %d, and have the id %d", name, size, len(record.Value), packed.Len(), own.identify(record))
			}
		}
	}
}
