package ops

import (
	"fmt"
	"slices"
	"time"

	"github.com/outbox-relay/relay/internal/config"
)

// Level is how bad a finding is.
type Level string

// The levels.
const (
	OK   Level = "ok"
	Warn Level = "warn"
	// Fail means that events cannot be delivered until someone acts.
	Fail Level = "fail"
)

// Finding is the result of one check. Unless it is OK, it has a remedy.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// checkTimeout bounds the checks of one server.
const checkTimeout = 20 * time.Second

// Doctor collects findings. Its checks change nothing, and one that fails skips those that depend on it.
type Doctor struct {
	Config   config.Config
	Findings []Finding
}

// Healthy reports whether no check has failed.
func (d *Doctor) Healthy() bool {
	return !slices.ContainsFunc(d.Findings, func(f Finding) bool { return f.Level == Fail })
}

// Passed records a failure of check if err is not nil, and reports whether it was nil.
func (d *Doctor) Passed(check string, err error, remedy string) bool {
	if err != nil {
		d.note(check, Fail, remedy, "%v", err)
	}
	return err == nil
}

func (d *Doctor) ok(check, format string, args ...any) { d.note(check, OK, "", format, args...) }

func (d *Doctor) note(check string, level Level, remedy, format string, args ...any) {
	d.Findings = append(d.Findings, Finding{Check: check, Level: level, Detail: fmt.Sprintf(format, args...), Remedy: remedy})
}

// CheckSettings loads Config, and reports whether it can be used.
func (d *Doctor) CheckSettings() bool {
	const check = "settings"
	var err error
	if d.Config, err = config.Load(); !d.Passed(check, err, "correct the variable; docs/settings.md lists them all") {
		return false
	}
	before := len(d.Findings)
	for _, unknown := range config.UnknownNames() {
		d.note(check, Warn, "did you mean "+unknown.Nearest+"?", "%s is not a setting, and is ignored", unknown.Name)
	}
	if n := len(d.Config.AdminToken); n > 0 && n < 16 {
		d.note(check, Warn, "use the output of `openssl rand -hex 16`", "RELAY_ADMIN_TOKEN is short enough to guess")
	}
	if len(d.Findings) == before {
		d.ok(check, "all are valid")
	}
	return true
}
