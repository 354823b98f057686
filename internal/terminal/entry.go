package terminal

import (
	"time"

	"github.com/dustin/go-humanize/english"

	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// Time formats a time for people.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

// briefGrants is how many grants of an entry a list of entries shows.
const briefGrants = 10

// Entries prints journal entries in brief, with a blank line after each.
func (p *Printer) Entries(entries []decision.Entry) {
	for _, e := range entries {
		p.BriefEntry(e)
		p.Line("")
	}
}

// BriefEntry is Entry with only the first grants, since one entry can have 1,500.
func (p *Printer) BriefEntry(e decision.Entry) {
	short, hidden := Shorten(e, briefGrants)
	p.Entry(short)
	if hidden > 0 {
		p.Line("  and %s: see iam-reactor history %s", english.Plural(hidden, "more grant", ""), e.ID)
	}
}

// Shorten returns an entry with at most so many grants, and how many it left out.
func Shorten(e decision.Entry, most int) (short decision.Entry, hidden int) {
	for _, changes := range []*[]decision.Change{&e.Removed, &e.Added, &e.Left} {
		kept := min(len(*changes), most)
		hidden += len(*changes) - kept
		*changes, most = (*changes)[:kept], most-kept
	}
	return e, hidden
}

// Entry prints a journal entry as a diff.
func (p *Printer) Entry(e decision.Entry) {
	when := Time(e.Time)
	if e.Outcome == decision.Observed {
		when += "  observed only"
	}
	p.Line("%s  %s", p.Paint(Bold, "%s", e.ID), p.Paint(Faint, "%s", when))
	p.Decision("  ", e.Decision)
	if e.Unanswered && e.Outcome == decision.Applied {
		p.Line("  %s", p.Paint(Yellow, "This write got no answer. A later read showed its changes, which somebody else may have made."))
	}
	if e.Error != "" {
		p.Line("  %s", p.Paint(Red, "%s", e.Error))
	}
}

// Decision prints what was decided, why, and the diff.
func (p *Printer) Decision(indent string, d decision.Decision) {
	switch {
	case d.Action.IsControl() && d.Resource == "":
		p.Line("%s%s: %s", indent, p.Paint(Cyan, "%s", d.Action), d.Covers)
	case d.Action.IsControl():
		p.Line("%s%s on %s: %s", indent, p.Paint(Cyan, "%s", d.Action), d.Resource, d.Covers)
	default:
		p.Line("%s%s %s on %s", indent, d.Action, p.Paint(outcomeColour(d.Outcome), "%s", OutcomeOf(d)), d.Resource)
	}
	p.details(indent, d)
}

// Preview prints a decision that was only rehearsed, so that it does not read as something that happened.
func (p *Printer) Preview(indent string, d decision.Decision) {
	outcome := "would be " + string(d.Outcome)
	switch d.Outcome {
	case decision.Applied:
		outcome = "would be written"
	case decision.Pending:
		outcome = "would wait for approval"
	case decision.Observed:
		outcome = "would only be recorded"
	case decision.Failed:
		outcome = "would fail"
	}
	p.Line("%s%s %s on %s", indent, d.Action, p.Paint(outcomeColour(d.Outcome), "%s", outcome), d.Resource)
	p.details(indent, d)
}

func outcomeColour(o decision.Outcome) Colour {
	switch o {
	case decision.Applied:
		return Green
	case decision.Pending, decision.Unknown:
		return Yellow
	case decision.Failed:
		return Red
	}
	return Cyan
}

// OutcomeOf words a decision's outcome for people, to whom "observed" and "skipped" often say too little.
func OutcomeOf(d decision.Decision) string {
	switch {
	case d.Closed() && d.Reason == decision.Returned:
		return "no longer needed"
	case d.Closed():
		return string(d.Reason)
	case d.IfEnforced() == decision.Applied:
		return "would have been written"
	case d.IfEnforced() == decision.Pending:
		return "would have waited for approval"
	}
	return string(d.Outcome)
}

func (p *Printer) details(indent string, d decision.Decision) {
	remark := func(when bool, format string, args ...any) {
		if when {
			p.Line("%s%s", indent, p.Paint(Faint, format, args...))
		}
	}
	if !d.Action.IsControl() {
		p.Line("%s%s: %s", indent, p.Paint(Bold, "%s", d.Reason), d.Reason.Meaning())
	}
	triggered := d.Caller != "" && d.Action != decision.Undo && !d.Action.IsControl()
	remark(triggered && d.Tool != "", "after a change by %s with %s", d.Caller, d.Tool)
	remark(triggered && d.Tool == "", "after a change by %s", d.Caller)
	remark(d.Operator != "", "by order of %s", d.Operator)
	remark(d.Note != "", "note: %s", d.Note)
	remark(d.Sweep != "", "in the sweep %s", d.Sweep)
	remark(len(d.Changes()) == 0 && d.Account != policy.Account{}, "about the account %s", d.Account)

	left := "="
	if d.Closed() {
		left = "?"
	}
	for _, part := range []struct {
		sign    string
		colour  Colour
		changes []decision.Change
	}{{"-", Red, d.Removed}, {"+", Green, d.Added}, {left, Faint, d.Left}} {
		for _, c := range part.changes {
			var why Painted
			if c.Reason != d.Reason {
				why = p.Paint(Faint, "  (%s)", c.Reason)
			}
			p.Line("%s%s%s", indent, p.Paint(part.colour, "%s %s", part.sign, c.Grant), why)
		}
	}
}

// Delta prints a change to a policy.
func (p *Printer) Delta(indent string, d policy.Delta) {
	for _, g := range d.Removed {
		p.Line("%s%s", indent, p.Paint(Red, "- %s", g))
	}
	for _, g := range d.Added {
		p.Line("%s%s", indent, p.Paint(Green, "+ %s", g))
	}
}
