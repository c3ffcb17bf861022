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

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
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
	quoted = regexp.MustCompile(`"[^"]*"`)
	// decoration matches comments, Markdown's fences, Excel's separator hint, and the rules and footer that psql prints.
	decoration = regexp.MustCompile(`^(#\s|//|\x60{3}|(?i:sep=)|[-+=]{3,}$|\(\d+ rows?\)$)`)
)

// sniffSeparator prefers any other separator to a comma, which may be a decimal mark.
func sniffSeparator(start string) rune {
	lines := strings.FieldsFunc(quoted.ReplaceAllString(start, "0"), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return !strings.ContainsFunc(line, unicode.IsDigit) || decoration.MatchString(line)
	})
	for _, separator := range "\t;|," {
		if without := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.ContainsRune(line, separator) }); 2*len(without) < len(lines) {
			return separator
		}
	}
	if len(lines) > 0 && !isValue(strings.TrimSpace(lines[len(lines)/2])) && !slices.ContainsFunc(strings.Fields(lines[len(lines)/2]), isText) {
		return ' '
	}
	return ','
}

// rows reads a CSV, leaving out empty rows and decoration.
type rows struct {
	input *io.LimitedReader
	csv   *csv.Reader
	row   row
	err   error
}

// newRows is given the start of the text as well, to find its separator and its line ending.
func newRows(text io.Reader, start string) *rows {
	separator := sniffSeparator(start)
	if strings.Count(start, "\r") > 2*strings.Count(start, "\n") {
		text = transform.NewReader(text, runes.If(runes.Predicate(func(r rune) bool { return r == '\r' }), runes.Map(func(rune) rune { return '\n' }), nil))
	}
	r := &rows{input: &io.LimitedReader{R: text}}
	r.csv = csv.NewReader(r.input)
	r.csv.Comma, r.csv.FieldsPerRecord = separator, -1
	r.csv.TrimLeadingSpace = separator != '\t'
	return r
}

// scan reads the next row. It returns false at the end, or after setting err.
func (r *rows) scan() bool {
	for {
		r.input.N = mostRowBytes
		cells, err := r.csv.Read()
		if r.input.N == 0 {
			err = fmt.Errorf("the row after line %d is over 1 MiB: look for a quotation mark that is not closed", r.row.line)
		} else if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			err = row{line: bad.StartLine}.errorf("a quotation mark is not closed, or is in the middle of a cell")
		} else if errors.Is(err, io.EOF) {
			return false
		}
		if r.err = err; err != nil {
			return false
		}
		for i, cell := range cells {
			cells[i] = strings.TrimFunc(cell, isPadding)
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 && !decoration.MatchString(cells[0]) {
			r.row.line, _ = r.csv.FieldPos(0)
			r.row.cells = cells
			return true
		}
	}
}

// isPadding includes invisible characters, and what a spreadsheet puts round a value to keep it as text.
func isPadding(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '\'' || r == '"' || r == '=' || r == '\x1a'
}
