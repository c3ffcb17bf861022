package view

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// A Terminal describes where text will be shown. Its zero value suits a pipe.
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

// widths measures text the same way in every locale.
var widths = runewidth.Condition{StrictEmojiNeutral: true}

// columns is how many cells of a terminal the text fills.
func columns(text string) int { return widths.StringWidth(text) }

// cut shortens text to limit columns, and ends it with an ellipsis if anything was removed.
func cut(text string, limit int) string { return widths.Truncate(text, limit, "…") }

// wrap breaks text that starts at column indent into lines, and indents the later lines to match.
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

// Notices formats the notices for the terminal. Each ends with a newline.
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
