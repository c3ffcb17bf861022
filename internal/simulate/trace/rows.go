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
	input *rowInput
	csv   *csv.Reader
	row   row
	err   error
}

func newRows(text io.Reader, separator rune) *rows {
	r := &rows{input: &rowInput{from: text}}
	r.csv = csv.NewReader(r.input)
	r.csv.Comma, r.csv.FieldsPerRecord = separator, -1
	r.csv.TrimLeadingSpace = separator != '\t'
	return r
}

// scan reads the next row. It returns false at the end, or after setting err.
func (r *rows) scan() bool {
	for {
		r.input.sinceRow = 0
		cells, err := r.csv.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			r.err = row{line: bad.StartLine}.errorf("a quotation mark is not closed, or is in the middle of a cell")
		} else if err != nil && !errors.Is(err, io.EOF) {
			r.err = fmt.Errorf("after line %d: %w", r.row.line, err)
		}
		if err != nil {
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

// rowInput bounds a row's size, and turns every kind of line ending into \n.
type rowInput struct {
	from     io.Reader
	sinceRow int
	afterCR  bool
}

func (in *rowInput) Read(p []byte) (int, error) {
	if in.sinceRow > mostRowBytes {
		return 0, errors.New("a row is over 1 MiB: look for a quotation mark that is not closed")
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
