// Package page writes self-contained pages, which load nothing and run no script.
package page

import (
	_ "embed"
	"fmt"
	"html"
	"strings"
)

//go:embed page.css
var styles string

// Markup builds a page without html/template, whose use of reflection makes the linker
// keep every method of every SDK, and the daemon's binary two thirds larger.
type Markup struct{ strings.Builder }

// Add writes a line of trusted format, with each text escaped.
func (m *Markup) Add(format string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = html.EscapeString(text)
	}
	fmt.Fprintf(m, format+"\n", escaped...)
}

// Each adds a line for each text.
func (m *Markup) Each(format string, texts []string) {
	for _, text := range texts {
		m.Add(format, text)
	}
}

// Begin writes everything before a page's content. The rules of style that it is given are trusted.
func (m *Markup) Begin(title string, moreStyles ...string) {
	m.Add(`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s</title>
<style>`, title)
	m.WriteString(styles + strings.Join(moreStyles, "\n"))
	m.Add(`</style></head><body><main>`)
}

// End closes the page and returns it.
func (m *Markup) End() string {
	m.Add(`</main></body></html>`)
	return m.String()
}
