package testenv

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
)

// QueueSaved reports whether a new quorum queue would survive Kill. RabbitMQ confirms messages before
// it has saved the queue's name, and after a crash in that moment it starts the queue afresh.
func (r *RabbitMQ) QueueSaved(vhost, queue string) (bool, error) {
	names, err := os.ReadFile(r.path(filepath.Join("data", r.Node, "quorum", r.Node, "names.dets")))
	// The length byte that precedes a name tells it from a longer one, such as its DLQ's.
	name := url.PathEscape(vhost) + "_" + queue
	return bytes.Contains(names, append([]byte{byte(len(name))}, name...)), err //nolint:gosec // An Erlang atom has at most 255 bytes.
}
