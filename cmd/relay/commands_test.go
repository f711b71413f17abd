package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outbox-relay/relay/internal/testenv"
)

var updateCommands = flag.Bool("update", false, "rewrite docs/commands.md")

const commandsIntro = `<!-- Generated from the help texts: go test ./cmd/relay -run TestCommandReference -update -->
# Commands

Every command takes ` + "`--help`" + `, and reads the [settings](settings.md) from the environment. Errors go to stderr, with
exit code 1. [Operations](operations.md) says which command to reach for.

| Command | |
|---|---|
`

func leafCommands(cmd *cobra.Command) (leaves []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, child := range cmd.Commands() {
		leaves = append(leaves, leafCommands(child)...)
	}
	return leaves
}

func commandSection(cmd *cobra.Command) string {
	text := cmd.Long
	if text == "" {
		text = cmd.Short + "."
	}
	text = regexp.MustCompile(`(\s)(--[a-z-]+|RELAY_[A-Z_]+)`).ReplaceAllString(text, "$1`$2`")
	example := regexp.MustCompile(`(?m)^  `).ReplaceAllString(cmd.Example, "")
	section := fmt.Sprintf("\n## %s\n\n`%s`\n\n%s\n\n```sh\n%s\n```\n", cmd.CommandPath(), cmd.UseLine(), text, example)
	if cmd.HasFlags() {
		section += "\n| Flag | |\n|---|---|\n"
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if !regexp.MustCompile(`^(|false|0|0s|\[\])$`).MatchString(f.DefValue) {
			usage += " (default " + f.DefValue + ")"
		}
		section += fmt.Sprintf("| `%s` | %s |\n", name, strings.ReplaceAll(usage, "|", `\|`))
	})
	return section
}

func TestCommandReference(t *testing.T) {
	const file = "docs/commands.md"
	index, sections := commandsIntro, ""
	for _, cmd := range leafCommands(rootCommand()) {
		assert.Contains(t, cmd.Example, cmd.CommandPath(), "every command's help has an example")
		index += fmt.Sprintf("| [`%s`](#%s) | %s |\n", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-"), cmd.Short)
		sections += commandSection(cmd)
	}
	if *updateCommands {
		require.NoError(t, os.WriteFile(filepath.Join(testenv.Root(), file), []byte(index+sections), 0o600))
	}
	assert.Equal(t, index+sections, projectFile(t, file), "run: go test ./cmd/relay -run TestCommandReference -update")
}
