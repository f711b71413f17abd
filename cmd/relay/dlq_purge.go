package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/outbox-relay/relay/internal/dlq"
	"github.com/outbox-relay/relay/publisher"
)

func dlqPurgeCommand() *cobra.Command {
	var yes, asJSON, dryRun bool
	cmd := &cobra.Command{
		Use:     "purge QUEUE",
		Short:   "Delete all of a queue's dead letters, after asking",
		Example: "  relay dlq purge billing\n  relay dlq purge billing --yes",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only count them")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.RunE = withBroker(func(_ *app, broker *publisher.Broker, cmd *cobra.Command, args []string) error {
		queue, verb := args[0], "Would delete"
		count, err := dlq.Count(cmd.Context(), broker, queue)
		if err != nil {
			return err
		}
		if !dryRun {
			verb = "Deleted"
		}
		if !dryRun && count > 0 {
			if yes {
				count = math.MaxInt
			} else if !agrees(cmd, fmt.Sprintf("Delete %s for good?", deadLettersOf(queue, count))) {
				return errors.New("nothing was deleted; answer yes, or pass --yes")
			}
			if count, err = dlq.Purge(cmd.Context(), broker, queue, count); err != nil {
				return err
			}
		}
		if asJSON {
			return printJSON(cmd.OutOrStdout(), purgeReport{Queue: queue, DryRun: dryRun, Purged: count})
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s %s.\n", verb, deadLettersOf(queue, count))
		return err
	})
	return cmd
}

type purgeReport struct {
	Queue  string `json:"queue"`
	DryRun bool   `json:"dry_run"`
	Purged int    `json:"purged"`
}

func deadLettersOf(queue string, count int) string {
	return fmt.Sprintf("%s of %s", english.Plural(count, "dead letter", ""), printable(queue))
}

// agrees asks a question. The end of input and an interrupt both mean no.
func agrees(cmd *cobra.Command, question string) bool {
	fmt.Fprintf(cmd.ErrOrStderr(), "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() { // A read cannot be cancelled, so after an interrupt this ends with the process.
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
