package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const mostRowBytes = 1 << 20

// A row's cells are trimmed, and it has no empty ones at its end.
type row struct {
	line  int
	cells []string
}

func (r row) cell(i int) string {
	if i < 0 || i >= len(r.cells) {
		return ""
	}
	return r.cells[i]
}

func (r row) holds(text string) bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool { return strings.Contains(cell, text) })
}

func (r row) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", r.line, fmt.Errorf(format, args...))
}

var (
	separatorHint = regexp.MustCompile(`(?i)^"?sep=([,;|\t])`)
	quoted        = regexp.MustCompile(`"[^"]*"`)
	// decoration matches comments, Markdown's fences, Excel's separator hint, and the rules and footer that psql prints.
	decoration = regexp.MustCompile(`^(#\s|//|\x60{3}|(?i:sep=)|[-+=]{3,}$|\(\d+ rows?\)$)`)
)

// sniffSeparator prefers any other separator to a comma, which may be a decimal mark.
func sniffSeparator(start string) rune {
	if hint := separatorHint.FindStringSubmatch(start); hint != nil {
		return rune(hint[1][0])
	}
	lines := strings.FieldsFunc(quoted.ReplaceAllString(start, "0"), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return !strings.ContainsFunc(line, unicode.IsDigit) || decoration.MatchString(line)
	})
	most := func(holds func(line string) bool) bool {
		count := 0
		for _, line := range lines {
			if holds(strings.TrimSpace(line)) {
				count++
			}
		}
		return 2*count > len(lines)
	}
	for _, separator := range "\t;|," {
		if most(func(line string) bool { return strings.ContainsRune(line, separator) }) {
			return separator
		}
	}
	if most(func(line string) bool {
		words := strings.Fields(line)
		return !isValue(line) && !slices.ContainsFunc(words, func(word string) bool { return !isValue(word) })
	}) {
		return ' '
	}
	return ','
}

// rows reads a CSV, leaving out empty rows and decoration.
type rows struct {
	input *rowInput
	csv   *csv.Reader
	line  int
}

func newRows(text io.Reader, separator rune) *rows {
	r := &rows{input: &rowInput{from: text}}
	r.csv = csv.NewReader(r.input)
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.LazyQuotes = separator, -1, true
	r.csv.TrimLeadingSpace = separator != '\t'
	return r
}

func (r *rows) next() (row, error) {
	for {
		r.input.sinceRow = 0
		cells, err := r.csv.Read()
		if errors.Is(err, errLongRow) {
			return row{}, fmt.Errorf("the row after line %d %w", r.line, err)
		} else if err != nil {
			return row{}, err
		}
		r.line, _ = r.csv.FieldPos(0)
		for i, cell := range cells {
			if swallowedRows(cell) {
				return row{}, row{line: r.line}.errorf("a quotation mark is not closed, so that the next rows are read as part of this one")
			}
			cells[i] = strings.TrimFunc(cell, isPadding)
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 && !isDecoration(cells) {
			return row{r.line, cells}, nil
		}
	}
}

// isDecoration does not take "#12,2026-01-05" or "#REF!,40" for a comment.
func isDecoration(cells []string) bool {
	if cells[0] == "" || unicode.IsDigit(rune(cells[0][0])) {
		return false
	}
	return decoration.MatchString(cells[0]) || (len(cells) == 1 && strings.HasPrefix(cells[0], "#") && !strings.HasSuffix(cells[0], "!"))
}

// swallowedRows reports whether a cell of several lines has one that begins with a time and a separator.
func swallowedRows(cell string) bool {
	_, rest, _ := strings.Cut(cell, "\n")
	end := strings.IndexAny(rest, ",;\t|\n")
	return end > 0 && isValue(rest[:end])
}

// isPadding includes invisible characters, and what a spreadsheet puts round a value to keep it as text.
func isPadding(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\'' || r == '"' || r == '=' || r == '\x1a'
}

var errLongRow = errors.New("is over 1 MiB: look for a quotation mark that is not closed")

// rowInput bounds a row's size, and turns every kind of line ending into \n.
type rowInput struct {
	from     io.Reader
	sinceRow int
	afterCR  bool
}

func (in *rowInput) Read(p []byte) (int, error) {
	if in.sinceRow > mostRowBytes {
		return 0, errLongRow
	}
	n, err := in.from.Read(p)
	in.sinceRow += n
	kept := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !in.afterCR:
			kept = append(kept, b)
		}
		in.afterCR = b == '\r'
	}
	return len(kept), err
}
