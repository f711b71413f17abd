package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// printable escapes whatever in an event or a server's message could move the cursor, break a table or reorder
// the text on a terminal.
func printable(text string) string { return escape(text, "", goEscape) }

// printableLines is printable for text outside a table, which keeps its lines and indentation.
func printableLines(text string) string {
	return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t", goEscape)
}

// printableJSON escapes the characters that encoding/json lets through, and changes no value.
func printableJSON(text string) string { return escape(text, "\n", jsonEscape) }

func escape(text, keep string, spell func(rune) string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) || strings.ContainsRune(keep, r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(spell(r))
		}
	}
	return safe.String()
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func jsonEscape(r rune) (text string) {
	for _, unit := range utf16.AppendRune(nil, r) {
		text += fmt.Sprintf(`\u%04x`, unit)
	}
	return text
}
