package main

import (
	"strconv"
	"strings"
	"unicode"
)

// printable escapes whatever in an event or a server's message could move the cursor, break a table or reorder
// the text on a terminal.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return safe.String()
}
