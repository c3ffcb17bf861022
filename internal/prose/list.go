package prose

import "strings"

// List writes items as "a, b or c", with the given word before the last.
func List(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

// Names writes the first 20 names with commas, and how many more there are.
func Names(names []string) string {
	const mostNamed = 20
	if len(names) > mostNamed {
		return strings.Join(names[:mostNamed], ", ") + ", and " + Count(len(names)-mostNamed) + " more"
	}
	return strings.Join(names, ", ")
}
