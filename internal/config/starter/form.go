package starter

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// A Form asks for missing answers and collects the lines of a TOML table. After an error it asks nothing more.
type Form struct {
	Answers
	// Address is the parsed URL.
	Address *url.URL

	ask   Ask
	err   error
	lines string
}

// NeedQueue returns the value of --queue, and asks for it if it is missing.
func (f *Form) NeedQueue(question string) string { return f.need(&f.Queue, "queue", question) }

// NeedGroup does the same for --group.
func (f *Form) NeedGroup(question string) string { return f.need(&f.Group, "group", question) }

// NeedLayout does the same for --layout.
func (f *Form) NeedLayout(question string) string { return f.need(&f.Layout, "layout", question) }

// NeedStream does the same for --stream.
func (f *Form) NeedStream(question string) string { return f.need(&f.Stream, "stream", question) }

func (f *Form) need(answer *string, flag, question string) string {
	for f.err == nil && strings.TrimSpace(*answer) == "" {
		if f.ask == nil {
			f.err = fmt.Errorf("--%s is required: %s", flag, question)
			break
		}
		*answer, f.err = f.ask(capital(question))
	}
	*answer = strings.TrimSpace(*answer)
	return *answer
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// askUntilValid repeats the question until parse accepts the answer, or fails if nobody can be asked.
// The error names the subject and not the flag, because the answer may have been an argument.
func (f *Form) askUntilValid(answer *string, flag, subject, question string, parse func(string) error) {
	for prompt := question; f.need(answer, flag, prompt) != "" && f.err == nil; {
		err := parse(*answer)
		if err == nil {
			return
		}
		if f.ask == nil {
			f.err = fmt.Errorf("%s %w", subject, err)
		}
		*answer, prompt = "", "That "+err.Error()+"\n"+capital(question)
	}
}

// Set writes a key, unless its value is empty.
func (f *Form) Set(key, value string) {
	if value != "" {
		f.lines += key + " = " + quote(value) + "\n"
	}
}

// SetList writes a key whose value is a list.
func (f *Form) SetList(key, commaSeparated string) {
	f.SetItems(key, collect(strings.Split(commaSeparated, ","), strings.TrimSpace))
}

// SetItems is SetList for items that may hold commas.
func (f *Form) SetItems(key string, items []string) {
	f.lines += key + " = [" + strings.Join(collect(items, quote), ", ") + "]\n"
}

// Comment writes a comment, which belongs to the next key.
func (f *Form) Comment(text string) { f.lines += "# " + text + "\n" }

// Suggest writes an optional key, commented out, below the reason to set it.
func (f *Form) Suggest(key, value, reason string) {
	f.Comment(reason)
	f.Comment(key + " = " + quote(value))
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func bareOrQuoted(key string) string {
	if bareKey.MatchString(key) {
		return key
	}
	return quote(key)
}

// quote writes a TOML string, whose escapes are fewer than Go's.
func quote(value string) string {
	var quoted strings.Builder
	for _, r := range value {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsControl(r):
			fmt.Fprintf(&quoted, `\u%04X`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}
