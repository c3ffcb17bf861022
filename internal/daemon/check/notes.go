package check

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/qscaled/qscaled/internal/prose"
)

const mostNamed = 3

var quotedName = regexp.MustCompile(`"[^"]*"`)

// notes gathers many pools' errors and warnings, so that each is printed once.
type notes struct {
	// kinds lists the texts in order. Those that differ only in the first name that they quote are together.
	kinds   [][]string
	kindOf  map[string]int
	poolsOf map[string][]string
}

func newNotes() *notes { return &notes{kindOf: map[string]int{}, poolsOf: map[string][]string{}} }

func (n *notes) add(pool, text string) {
	if n.poolsOf[text] == nil {
		unnamed := strings.Replace(text, quotedName.FindString(text), "", 1)
		if _, known := n.kindOf[unnamed]; !known {
			n.kindOf[unnamed], n.kinds = len(n.kinds), append(n.kinds, nil)
		}
		kind := &n.kinds[n.kindOf[unnamed]]
		*kind = append(*kind, text)
	}
	n.poolsOf[text] = append(n.poolsOf[text], pool)
}

func (n *notes) print(out io.Writer) {
	line := func(text string, pools []string) {
		fmt.Fprintf(out, "%s (%s)\n", text, few(slices.Compact(slices.Sorted(slices.Values(pools))), "other pool"))
	}
	for _, texts := range n.kinds {
		if len(texts) <= mostNamed {
			for _, text := range texts {
				line(text, n.poolsOf[text])
			}
			continue
		}
		var names, pools []string
		for _, text := range texts {
			names, pools = append(names, quotedName.FindString(text)), append(pools, n.poolsOf[text]...)
		}
		line(strings.Replace(texts[0], names[0], names[0]+" (like "+few(names[1:], "other")+")", 1), pools)
	}
}

// few lists the first names, and counts the rest.
func few(names []string, noun string) string {
	if len(names) > mostNamed {
		names = append(names[:mostNamed:mostNamed], prose.Plural(len(names)-mostNamed, noun))
	}
	return prose.List(names, "and")
}
