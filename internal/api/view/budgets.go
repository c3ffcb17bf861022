package view

import (
	"fmt"
	"strings"

	"github.com/qscaled/qscaled/internal/api"
	"github.com/qscaled/qscaled/internal/prose"
)

// An explanation names this many of a budget's largest holders, and a summary this many.
const holdersExplained, holdersSummarized = 8, 3

// A BudgetSummary is a budget in a few words.
type BudgetSummary struct {
	Line
	// Share is the part of it that is used.
	Share   float64 `json:"share"`
	Holders string  `json:"holders"`
}

// SummarizeBudget says how full a budget is, and who holds the most.
func SummarizeBudget(b api.Budget) BudgetSummary {
	summary := BudgetSummary{
		Line:  Line{Label: b.Name, Value: prose.Count(b.Used) + " of " + prose.Count(b.Max), Text: prose.Count(b.Max-b.Used) + " free"},
		Share: float64(b.Used) / float64(b.Max),
	}
	switch {
	case b.Unlisted:
		summary.Value, summary.Text, summary.Tone = "? of "+prose.Count(b.Max), "no pool can grow until discovery has listed them all", Warning
	case b.UnknownPools > 0:
		summary.Value = "? of " + prose.Count(b.Max)
		summary.Text, summary.Tone = fmt.Sprintf("%s not read, so up to %s in use", prose.Plural(b.UnknownPools, "pool"), prose.Count(b.Used)), Warning
	case b.Used > b.Max:
		summary.Text, summary.Tone = prose.Count(b.Used-b.Max)+" over, so no pool can grow", Warning
	case b.Wanted > b.Max:
		summary.Text, summary.Tone = "the pools want "+prose.Count(b.Wanted), Warning
	}
	var holders []string
	for _, holder := range b.Pools[:min(holdersSummarized, len(b.Pools))] {
		if holder.Used > 0 {
			holders = append(holders, holder.Pool+" "+holderUnits(holder))
		}
	}
	if summary.Holders = strings.Join(holders, ", "); len(holders) > 0 {
		summary.Holders = "Largest: " + summary.Holders
	}
	return summary
}

// budgetLines says who holds each of a pool's budgets: the pool itself, the largest holders, and the rest together.
func budgetLines(pool *api.Pool) (lines []Line) {
	for _, b := range pool.Budgets {
		summary := SummarizeBudget(b)
		lines = append(lines, Line{Label: "Budget " + b.Name, Text: summary.Value + " units in use; " + summary.Text, Heading: true})
		var rest api.Budget
		for i, holder := range b.Pools {
			switch {
			case holder.Pool == pool.Pool:
				lines = append(lines, Line{Label: holder.Pool + " (this pool)", Value: holderUnits(holder), Text: holderText(holder), Tone: Held})
			case i < holdersExplained && holder.Used > 0:
				lines = append(lines, Line{Label: holder.Pool, Value: holderUnits(holder), Text: holderText(holder)})
			default:
				rest.Add(holder)
			}
		}
		if len(rest.Pools) > 0 {
			together := api.BudgetHolder{Used: rest.Used, Unknown: rest.UnknownPools > 0}
			lines = append(lines, Line{
				Label: prose.Plural(len(rest.Pools), "other pool"), Value: holderUnits(together),
				Text: when(rest.Wanted > rest.Used, "wanting "+prose.Count(rest.Wanted)),
			})
		}
	}
	return lines
}

func holderUnits(holder api.BudgetHolder) string {
	return when(holder.Unknown, "up to ") + prose.Count(holder.Used)
}

func holderText(holder api.BudgetHolder) string {
	switch {
	case holder.Absent:
		return "not running in qscaled, so counted at what it last held"
	case holder.Unknown:
		return "its target has not been read, so it is counted at its max"
	}
	return fmt.Sprintf("%s at %s each, priority %d", prose.Plural(holder.Used/holder.UnitsPerWorker, "worker"), prose.Count(holder.UnitsPerWorker), holder.Priority) +
		when(holder.Wanted > holder.Used, ", wants "+prose.Plural(holder.Wanted/holder.UnitsPerWorker, "worker"))
}
