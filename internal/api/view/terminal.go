package view

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// A Terminal says what text may make use of. Its zero value suits a pipe.
type Terminal struct {
	Color bool
	// Width is where lines wrap. Zero never wraps.
	Width int
	// Height is the most lines that Status may write, each cut at Width. Zero is no limit.
	Height int
}

const (
	bold  = "1"
	faint = "2"
	// Narrower than this, wrapped text reads worse than a line left for the terminal to fold.
	minWrapWidth = 30
)

var toneColors = map[Tone]string{Alerting: "1;31", Warning: "33", Held: "36", Unpolled: faint, Fine: "32"}

func (t Terminal) paint(color, text string) string {
	if !t.Color || color == "" || text == "" {
		return text
	}
	return "\x1b[" + color + "m" + text + "\x1b[0m"
}

// Clean makes text from elsewhere safe to print on one line. Nothing in the
// result can move the cursor, send a terminal a command or reorder its neighbours.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case isControl(r):
			return utf8.RuneError
		default:
			return r
		}
	}, text)
}

func isControl(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

// columns is how many cells of a terminal the text fills.
func columns(text string) int {
	total := 0
	for _, r := range text {
		total += runeColumns(r)
	}
	return total
}

func runeColumns(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// cut shortens text to fit, marking the loss.
func cut(text string, limit int) string {
	if columns(text) <= limit {
		return text
	}
	used := 0
	for i, r := range text {
		if used += runeColumns(r); used >= limit {
			return text[:i] + "…"
		}
	}
	return text
}

// wrap folds text that starts at column indent, keeping later lines under the first.
func (t Terminal) wrap(text string, indent int) string {
	room := t.Width - indent
	if room < minWrapWidth {
		return text
	}
	var wrapped strings.Builder
	used := 0
	for word := range strings.FieldsSeq(text) {
		switch {
		case used == 0:
		case used+1+columns(word) > room:
			wrapped.WriteString("\n" + spaces(indent))
			used = 0
		default:
			wrapped.WriteByte(' ')
			used++
		}
		wrapped.WriteString(word)
		used += columns(word)
	}
	return wrapped.String()
}

func spaces(n int) string { return strings.Repeat(" ", max(0, n)) }

// Notices words each notice for a terminal, ending every one with a newline.
func (t Terminal) Notices(notices []Notice) string {
	var text strings.Builder
	for _, notice := range notices {
		title := notice.Title + ":"
		first, rest, _ := strings.Cut(notice.Text, "\n")
		if t.Height > 0 && t.Width > 0 {
			title = cut(title, t.Width-2)
			first, rest = cut(Clean(notice.Text), t.Width-columns(title)-1), ""
		}
		text.WriteString(t.paint(toneColors[notice.Tone], title) + " " + t.wrap(Clean(first), columns(title)+1) + "\n")
		for line := range strings.Lines(rest) {
			text.WriteString("  " + t.wrap(strings.TrimSpace(Clean(line)), 2) + "\n")
		}
	}
	return text.String()
}
