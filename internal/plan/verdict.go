package plan

import (
	"slices"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/config"
	"iam-reactor/internal/decision"
	"iam-reactor/internal/policy"
)

// Verdict is what should become of one grant, whatever the mode.
type Verdict struct {
	Grant  policy.Grant
	Reason decision.Reason
	// Outcome is Applied, Pending or Skipped. It is Unknown while an answer is missing.
	Outcome decision.Outcome
	// Remove is set if the write would remove the grant rather than add it.
	Remove bool
	// Notable is set if people should hear of it.
	Notable bool
	// doubt says what a change that waits lacks, if Google would not say.
	doubt error
}

func stands(g policy.Grant, reason decision.Reason) Verdict {
	return Verdict{Grant: g, Reason: reason, Outcome: decision.Skipped}
}

// Changes returns the verdicts' grants and reasons.
func Changes(verdicts []Verdict) []decision.Change {
	var changes []decision.Change
	for _, v := range verdicts {
		changes = append(changes, decision.Change{Grant: v.Grant, Reason: v.Reason})
	}
	return changes
}

// TriggerOf describes an event as the cause of a decision.
func TriggerOf(e audit.Event) decision.Trigger {
	return decision.Trigger{Event: e.ID, EventTime: e.Time, Caller: e.Caller, Tool: string(e.Tool())}
}

// inMode is the one place where a mode changes an outcome.
func inMode(mode config.Mode, outcome decision.Outcome) decision.Outcome {
	switch {
	case outcome == decision.Skipped || mode == config.Enforce:
		return outcome
	case mode == config.Approve:
		return decision.Pending
	}
	return decision.Observed
}

// decideOrdered is decide for what no mode holds back.
func decideOrdered(base decision.Decision, verdicts []Verdict) []decision.Decision {
	return decide(base, config.Enforce, verdicts)
}

// decide groups verdicts into copies of base: one for the write, one for the
// approval, and one for each reason not to act.
func decide(base decision.Decision, mode config.Mode, verdicts []Verdict) []decision.Decision {
	type group struct {
		outcome, would decision.Outcome
		reason         decision.Reason
	}
	var groups []group
	var decisions []decision.Decision
	for _, v := range verdicts {
		g := group{outcome: inMode(mode, v.Outcome)}
		switch g.outcome {
		case decision.Skipped:
			g.reason = v.Reason
		case decision.Observed:
			g.would = v.Outcome
		}
		i := slices.Index(groups, g)
		if i < 0 {
			i, groups, decisions = len(groups), append(groups, g), append(decisions, base)
		}
		d, change := &decisions[i], decision.Change{Grant: v.Grant, Reason: v.Reason}
		d.Outcome, d.Would, d.Notable = g.outcome, g.would, d.Notable || v.Notable || g.outcome == decision.Pending
		switch {
		case g.outcome == decision.Skipped:
			d.Left = append(d.Left, change)
		case v.Remove:
			d.Removed = append(d.Removed, change)
		default:
			d.Added = append(d.Added, change)
		}
	}
	for i := range decisions {
		decisions[i].Reason = decision.Foremost(decisions[i].Changes())
	}
	return decisions
}
