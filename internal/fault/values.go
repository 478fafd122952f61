package fault

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kraftchaos/kraftchaos/harness/wire"
	"github.com/kraftchaos/kraftchaos/internal/cluster/kraft"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
)

// valueReader parses an option's value, stores it in a field, and returns its canonical text.
type valueReader func(text string) (canonical string, err error)

func value[T any](field *T, parse func(string) (T, error), format func(T) string) valueReader {
	return func(text string) (_ string, err error) {
		*field, err = parse(text)
		return format(*field), err
	}
}

func targetValue(field *target) valueReader { return value(field, parseTarget, target.String) }

func partitionValue(field *Partition) valueReader {
	return value(field, parsePartition, Partition.String)
}

func textValue(field *string) valueReader {
	return func(text string) (string, error) {
		if *field = text; text == "" {
			return "", errors.New("it is empty; give it a value or leave it out")
		}
		return text, nil
	}
}

func oneOf(field *string, what string, valid ...string) valueReader {
	return func(text string) (string, error) {
		*field = text
		return text, checkOneOf(what, text, valid...)
	}
}

func checkOneOf(what, text string, valid ...string) error {
	if !slices.Contains(valid, text) {
		return errmsg.Unknown(what, text, valid)
	}
	return nil
}

func versionValue(field *string) valueReader {
	return func(text string) (string, error) {
		*field = text
		_, err := kraft.ResolveVersion(text)
		return text, err
	}
}

// maxDuration is far above any real use, and keeps sums of delays from overflowing.
const maxDuration = 24 * time.Hour

func durationValue(field *time.Duration, least time.Duration) valueReader {
	return func(text string) (_ string, err error) {
		if *field, err = time.ParseDuration(text); err != nil {
			return "", fmt.Errorf("%q is not a duration with a unit, such as 200ms or 2s", text)
		}
		if *field < least || *field > maxDuration {
			return "", fmt.Errorf("%s is out of range; use %s to 24h", text, least)
		}
		return field.String(), nil
	}
}

func countValue(field *int) valueReader {
	return func(text string) (_ string, err error) {
		if *field, err = strconv.Atoi(text); err != nil || *field < 1 || *field > math.MaxInt32 {
			return "", fmt.Errorf("%q is not a whole number from 1 to %d", text, math.MaxInt32)
		}
		return strconv.Itoa(*field), nil
	}
}

func chanceValue(field *float64) valueReader {
	return func(text string) (_ string, err error) {
		if *field, err = strconv.ParseFloat(text, 64); err == nil && *field > 0 && *field <= 1 {
			return strconv.FormatFloat(*field, 'g', -1, 64), nil
		}
		return "", fmt.Errorf("%q is not a share above 0 and up to 1, such as 0.1", text)
	}
}

func trafficValue(field *[]string) valueReader {
	return func(text string) (string, error) {
		*field = slices.Compact(slices.Sorted(strings.SplitSeq(text, ",")))
		for _, class := range *field {
			if err := checkOneOf("traffic class", class, allTraffic...); err != nil {
				return "", err
			}
		}
		return strings.Join(*field, ","), nil
	}
}

func readAPI(text string) (string, error) {
	api, err := wire.ParseAPI(text)
	return string(api), err
}

func readCode(text string) (string, error) {
	code, err := wire.ParseCode(text)
	return code.String(), err
}

var rateUnits = []struct {
	suffix string
	bytes  int
}{{"MB/s", 1e6}, {"KB/s", 1e3}, {"B/s", 1}}

func parseRate(text string) (int, error) {
	for _, unit := range rateUnits {
		if digits, found := strings.CutSuffix(text, unit.suffix); found {
			if n, err := strconv.Atoi(digits); err == nil && n > 0 && n <= math.MaxInt32/unit.bytes {
				return n * unit.bytes, nil
			}
		}
	}
	return 0, fmt.Errorf("%q is not a rate from 1B/s to 2000MB/s, such as 64KB/s", text)
}

func formatRate(rate int) (text string) {
	for _, unit := range slices.Backward(rateUnits) {
		if rate%unit.bytes == 0 {
			text = strconv.Itoa(rate/unit.bytes) + unit.suffix
		}
	}
	return text
}

func parseIDs(text string) ([]int, error) {
	var ids []int
	seen := map[int]bool{}
	for word := range strings.SplitSeq(text, ",") {
		id, err := strconv.Atoi(word)
		if err != nil || id < 1 || seen[id] {
			return nil, fmt.Errorf("%q is not a list of different node ids, such as 2 or 1,3", text)
		}
		ids, seen[id] = append(ids, id), true
	}
	return ids, nil
}

// FormatIDs spells node ids, as in 1,3.
func FormatIDs(ids []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ",")
}

func parseGroups(text string) ([][]int, error) {
	if _, err := parseIDs(strings.ReplaceAll(text, "/", ",")); err != nil {
		return nil, fmt.Errorf("%q is not groups of different node ids, such as 1,2/3", text)
	}
	var groups [][]int
	for group := range strings.SplitSeq(text, "/") {
		ids, _ := parseIDs(group)
		groups = append(groups, ids)
	}
	return groups, nil
}

// FormatGroups spells groups of node ids, as in 1,2/3.
func FormatGroups(groups [][]int) string {
	words := make([]string, len(groups))
	for i, group := range groups {
		words[i] = FormatIDs(group)
	}
	return strings.Join(words, "/")
}

// Partition names a partition of a topic.
type Partition struct {
	Topic  string
	Number int
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Number) }

func parsePartition(text string) (Partition, error) {
	topic, digits, _ := strings.Cut(text, "/")
	number, err := strconv.Atoi(digits)
	if err != nil || number < 0 || topic == "" {
		return Partition{}, fmt.Errorf("%q is not a topic and a partition, such as orders/0", text)
	}
	return Partition{topic, number}, nil
}
