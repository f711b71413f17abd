package message

import (
	"fmt"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/tidwall/gjson"
)

// The Go client drops its connection, the relay's included, when it reads headers far past these.
const (
	maxDepth = 32
	// maxItems leaves room below the client's 8,192 for the headers that the relay and the broker add.
	maxItems = 8000
)

var (
	errTooDeep = fmt.Errorf("the headers nest more than %d levels deep", maxDepth)
	errTooMany = fmt.Errorf("an object or array in the headers has more than %d items", maxItems)
)

// table converts a JSON object, or nothing, as PostgreSQL prints it.
func table(object []byte) (amqp.Table, error) {
	if len(object) == 0 {
		return amqp.Table{}, nil
	}
	return tableOf(gjson.ParseBytes(object), 1)
}

func tableOf(object gjson.Result, depth int) (t amqp.Table, err error) {
	t = amqp.Table{}
	object.ForEach(func(name, value gjson.Result) bool {
		t[name.Str], err = field(value, depth)
		return err == nil
	})
	if len(t) > maxItems {
		return nil, errTooMany
	}
	return t, err
}

func field(value gjson.Result, depth int) (_ any, err error) {
	switch {
	case value.Type == gjson.Number:
		return number(value.Raw), nil
	case value.Type != gjson.JSON:
		return value.Value(), nil
	case depth >= maxDepth:
		return nil, errTooDeep
	case value.IsObject():
		return tableOf(value, depth+1)
	}
	items := value.Array()
	if len(items) > maxItems {
		return nil, errTooMany
	}
	array := make([]any, len(items))
	for i, item := range items {
		if array[i], err = field(item, depth+1); err != nil {
			return nil, err
		}
	}
	return array, nil
}

// number returns an integer or a float if one holds every digit, and otherwise the digits as a string.
// jsonb never prints an exponent.
func number(digits string) any {
	if !strings.Contains(digits, ".") {
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return n
		}
		return digits
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err == nil && strconv.FormatFloat(f, 'f', -1, 64) == strings.TrimSuffix(strings.TrimRight(digits, "0"), ".") {
		return f
	}
	return digits
}
