// Package starter writes a first configuration from a queue's URL and a target.
package starter

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Answers is what the user has said so far. The flags of `qscaled init` fill it.
type Answers struct {
	URL, SourceType, Queue, Layout, Group, Stream string
	Target                                        string
	Name, TargetAge                               string
	Min, Max                                      int
}

// Ask gets a missing answer from the user. It is nil where nobody can be asked.
type Ask func(question string) (string, error)

// A Draft is a configuration ready to be saved.
type Draft struct {
	Text string
	// HoldsSecret says that the queue's URL has a credential in it, or may have.
	HoldsSecret bool
}

type entry struct {
	key, value, comment string
}

// An interview fills in missing answers, and keeps the first that it could not get.
type interview struct {
	ask Ask
	err error
}

func (i *interview) need(answer *string, flag, question string) string {
	for i.err == nil && strings.TrimSpace(*answer) == "" {
		if i.ask == nil {
			i.err = fmt.Errorf("--%s is required: %s", flag, question)
			break
		}
		*answer, i.err = i.ask(capital(question))
	}
	return strings.TrimSpace(*answer)
}

func capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

// understand asks again, where it can, until read accepts the answer.
// A mistake is said of the subject, not the flag, since the answer may have been an argument.
func (i *interview) understand(answer *string, flag, subject, question string, read func(string) error) {
	for prompt := question; i.need(answer, flag, prompt) != "" && i.err == nil; {
		err := read(strings.TrimSpace(*answer))
		if err == nil {
			return
		}
		if i.ask == nil {
			i.err = fmt.Errorf("%s %w", subject, err)
		}
		*answer, prompt = "", "That "+err.Error()+"\n"+capital(question)
	}
}

// Write drafts the configuration, asking for whatever is missing.
func Write(a Answers, ask Ask) (Draft, error) {
	i := &interview{ask: ask}
	source, holdsSecret := i.source(&a)
	target, workers := i.target(&a)
	if i.err != nil {
		return Draft{}, i.err
	}
	pool := "pools." + bareOrQuoted(cmp.Or(a.Name, workers))

	var text strings.Builder
	text.WriteString("# Try this with `qscaled check`, which changes nothing, then start `qscaled run`.\n")
	writeTable(&text, pool, []entry{
		{"min", strconv.Itoa(a.Min), "The fewest and the most workers. With min = 0 an idle pool stops altogether."},
		{"max", strconv.Itoa(a.Max), ""},
		{"target_age", quote(a.TargetAge), "How long a message may wait. qscaled learns how many workers that takes."},
		{"# concurrency", "1", "Messages that one worker holds at once. It is learnt if left out."},
		{"# backlog_per_worker", "30", "Or scale on a fixed number of waiting messages for each worker."},
	})
	writeTable(&text, pool+".source", source)
	writeTable(&text, pool+".target", target)
	text.WriteString("\n# Alerts always go to the log. To be told as well (webhook, slack or alertmanager):\n" +
		"# [[notify]]\n# type = \"slack\"\n# url = \"${SLACK_WEBHOOK_URL}\"\n")
	return Draft{text.String(), holdsSecret}, nil
}

func (i *interview) target(a *Answers) (entries []entry, workers string) {
	const forms = "nomad:JOB[/GROUP], compose:PROJECT/SERVICE or ecs:CLUSTER/SERVICE"
	i.understand(&a.Target, "target", "the target", "the workers to scale, as "+forms, func(answer string) error {
		platform, names, _ := strings.Cut(answer, ":")
		first, second, _ := strings.Cut(strings.TrimPrefix(names, "//"), "/")
		switch platform = strings.ToLower(platform); {
		case platform == "nomad" && first != "":
			entries, workers = texts("type", platform, "job", first, "group", second), first
			entries[0].comment = "NOMAD_ADDR, NOMAD_TOKEN and the rest work as they do for nomad itself."
		case platform == "compose" && first != "" && second != "":
			entries, workers = texts("type", platform, "project", first, "service", second), second
			entries[0].comment = "DOCKER_HOST and the rest work as they do for docker itself."
		case platform == "ecs" && first != "" && second != "":
			entries, workers = texts("type", platform, "cluster", first, "service", second), second
			entries[0].comment = "AWS_REGION and credentials work as they do for the AWS CLI."
		case (platform == "compose" || platform == "ecs") && first != "" && strings.HasSuffix(names, "/"):
			return fmt.Errorf("is missing the service: write %s:%s/SERVICE", platform, first)
		case platform == "compose" && first+second != "":
			return missingParent(first+second, "compose", "project", "docker compose ls")
		case platform == "ecs" && first+second != "":
			return missingParent(first+second, "ecs", "cluster", "aws ecs list-clusters")
		default:
			return errors.New("must be " + forms)
		}
		return nil
	})
	return entries, workers
}

func missingParent(service, platform, parent, listCommand string) error {
	return fmt.Errorf("is missing the %s: write %s:%s/%s; `%s` lists the %[1]ss", parent, platform, strings.ToUpper(parent), service, listCommand)
}

// texts makes entries from keys and their text values in turn, leaving out the empty ones.
func texts(keysAndValues ...string) []entry {
	var entries []entry
	for pair := range slices.Chunk(keysAndValues, 2) {
		if pair[1] != "" {
			entries = append(entries, entry{key: pair[0], value: quote(pair[1])})
		}
	}
	return entries
}

func writeTable(text *strings.Builder, name string, entries []entry) {
	fmt.Fprintf(text, "\n[%s]\n", name)
	for _, e := range entries {
		if e.comment != "" {
			fmt.Fprintf(text, "# %s\n", e.comment)
		}
		fmt.Fprintf(text, "%s = %s\n", e.key, e.value)
	}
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
