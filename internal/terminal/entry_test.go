package terminal

import (
	"strings"
	"testing"

	"iam-reactor/internal/decision"
)

func TestADecisionReadsAsWhatHappened(t *testing.T) {
	restore := func(outcome decision.Outcome, reason decision.Reason) decision.Decision {
		return decision.Decision{Resource: "R", Action: decision.Restore, Outcome: outcome, Reason: reason, Added: []decision.Change{{Reason: reason}}}
	}
	pause := decision.Decision{Action: decision.Pause, Outcome: decision.Skipped, Covers: "strips", Operator: "ann", Note: "a migration"}
	for _, c := range []struct {
		show      func(*Printer, string, decision.Decision)
		decision  decision.Decision
		want, not string
	}{
		{(*Printer).Decision, restore(decision.Skipped, decision.Approved), "restore approved on R", "skipped"},
		{(*Printer).Decision, restore(decision.Observed, decision.ExtraGrant), "would have waited for approval", "written"},
		{(*Printer).Decision, restore(decision.Observed, decision.AgentRemoved), "would have been written", "approval"},
		{(*Printer).Decision, restore(decision.Observed, decision.Fight), "restore observed on R", "would"},
		{(*Printer).Decision, pause, "pause: strips\nby order of ann\nnote: a migration", "skipped"},
		{(*Printer).Preview, restore(decision.Applied, decision.AgentRemoved), "restore would be written on R", "observed"},
	} {
		var out strings.Builder
		c.show(&Printer{Writer: &out}, "", c.decision)
		if !strings.Contains(out.String(), c.want) || strings.Contains(out.String(), c.not) {
			t.Errorf("want %q and no %q in:\n%s", c.want, c.not, &out)
		}
	}
}

func TestAListShowsTenGrantsOfEachEntry(t *testing.T) {
	e := decision.Entry{ID: "ID", Decision: decision.Decision{Removed: make([]decision.Change, 4), Left: make([]decision.Change, 1496)}}
	var out strings.Builder
	(&Printer{Writer: &out}).Entries([]decision.Entry{e})
	text := out.String()
	if strings.Count(text, "\n  - ") != 4 || strings.Count(text, "\n  = ") != 6 || !strings.Contains(text, "and 1,490 more grants: see iam-reactor history ID") {
		t.Errorf("got:\n%s", text)
	}
}

func TestAnEntrySaysWhenItsWriteGotNoAnswer(t *testing.T) {
	for _, unanswered := range []bool{false, true} {
		var out strings.Builder
		(&Printer{Writer: &out}).Entry(decision.Entry{Unanswered: unanswered, Decision: decision.Decision{Outcome: decision.Applied}})
		if strings.Contains(out.String(), "got no answer") != unanswered {
			t.Errorf("with Unanswered %v, got:\n%s", unanswered, &out)
		}
	}
}
