package config

import (
	"cmp"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Names lists every variable that Load reads.
func Names() []string {
	var names []string
	for field := range reflect.TypeFor[Config]().Fields() {
		names = append(names, field.Tag.Get("envconfig"))
	}
	return names
}

// Unknown is a RELAY_ variable that nothing reads.
type Unknown struct {
	Name    string
	Nearest string
}

// Kubernetes sets these for each Service whose name is "relay" or starts with "relay-".
var serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)=|_PORT=(tcp|udp|sctp)://`)

// UnknownNames finds the variables in the environment that look like misspelt settings.
func UnknownNames() []Unknown {
	known := Names()
	var unknown []Unknown
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, prefix) || slices.Contains(known, name) || serviceLink.MatchString(entry) {
			continue
		}
		nearest := slices.MinFunc(known, func(a, b string) int {
			return cmp.Compare(levenshtein.ComputeDistance(name, a), levenshtein.ComputeDistance(name, b))
		})
		unknown = append(unknown, Unknown{Name: name, Nearest: nearest})
	}
	return unknown
}
