package topology

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const maxFileBytes = 1 << 20

// Finding is something wrong with one line of the file. Line is 0 if the YAML parser gave none.
type Finding struct {
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// In words the finding as compilers do, so that editors can jump to it.
func (f Finding) In(path string) string {
	if f.Line == 0 {
		return fmt.Sprintf("%s: %s", path, f.Message)
	}
	return fmt.Sprintf("%s:%d: %s", path, f.Line, f.Message)
}

// FileError is everything wrong with a file, in the order of its lines.
type FileError struct {
	Path     string
	Findings []Finding
}

// Error lists the findings, one to a line.
func (e *FileError) Error() string {
	lines := []string{"the topology file is not valid:"}
	for _, f := range e.Findings {
		lines = append(lines, f.In(e.Path))
	}
	return strings.Join(lines, "\n")
}

// Load reads the file at path. defaultExchange is RELAY_EXCHANGE, and with an empty path it is all that
// the plan holds. What is wrong inside the file is reported as a *FileError.
func Load(path, defaultExchange string) (*Plan, error) {
	if path == "" {
		return newParser(defaultExchange).parse(&yaml.Node{}), nil
	}
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, fmt.Errorf("read the topology file: %w", err)
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the topology file: %w", err)
	}
	return Parse(path, content, defaultExchange)
}

// Parse is Load for content that is already in memory. The path only labels errors.
func Parse(path string, content []byte, defaultExchange string) (*Plan, error) {
	root, findings := readYAML(content)
	if findings != nil {
		return nil, &FileError{path, findings}
	}
	p := newParser(defaultExchange)
	plan := p.parse(root)
	if len(p.errors) > 0 {
		return nil, &FileError{path, byLine(p.errors)}
	}
	if isNull(root) {
		p.warn(0, "the file declares nothing")
	}
	plan.Warnings = byLine(p.warnings)
	return plan, nil
}

func byLine(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(findings) // An anchor's mistake is found once for each alias.
}

// readYAML returns the root of the one document in content.
func readYAML(content []byte) (*yaml.Node, []Finding) {
	if len(content) > maxFileBytes {
		return nil, []Finding{{0, "the file is larger than 1 MiB; give each service a file of its own"}}
	}
	root := &yaml.Node{}
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			// A trial decoding makes the library refuse repeated keys, and aliases that loop or explode.
			var trial any
			return root, yamlFindings(root.Decode(&trial), nil)
		case err != nil:
			return nil, yamlFindings(err, strings.Split(string(content), "\n"))
		case isNull(document.Content[0]):
		case !isNull(root):
			return nil, []Finding{{document.Line, "a second YAML document starts here; put everything in the first"}}
		default:
			root = document.Content[0]
		}
	}
}

// yamlFindings quotes the line of a syntax error, which shows a tab or a no-break space for what it is.
func yamlFindings(err error, lines []string) []Finding {
	if err == nil {
		return nil
	}
	problems := []*yaml.LoadError{{Message: err.Error()}}
	if several, ok := errors.AsType[*yaml.LoadErrors](err); ok {
		problems = several.Errors
	} else if one, ok := errors.AsType[*yaml.LoadError](err); ok {
		problems[0] = one
	}
	var findings []Finding
	for _, problem := range problems {
		line, message := problem.Mark.Line, "not valid YAML: "+problem.Message
		if problem.Stage == yaml.ScannerStage { // It notices a broken token only at the next one.
			line = cmp.Or(problem.ContextMark.Line, line)
		} else if start := problem.ContextMark.Line; start > 0 && start < line {
			message += fmt.Sprintf(" in what starts on line %d", start)
		}
		if line > 0 && line <= len(lines) && lines[line-1] != "" {
			message += fmt.Sprintf(", near %+.80q", lines[line-1])
		}
		if lines != nil {
			message += "; indent with spaces, quote patterns that start with * or #, and save as UTF-8"
		}
		findings = append(findings, Finding{line, message})
	}
	return findings
}
