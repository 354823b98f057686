// Package decision holds decisions, their reasons and their outcomes as plain
// data. Package plan makes them, the writer carries them out, the store keeps them.
package decision

import (
	"crypto/sha256"
	"encoding/base32"
	"strings"
	"time"

	"iam-reactor/internal/policy"
	"iam-reactor/internal/resource"
)

// Action is the kind of work that a decision belongs to.
type Action string

// The actions.
const (
	Strip    Action = "strip"
	Restore  Action = "restore"
	Regrant  Action = "regrant"
	TakeBack Action = "take_back"
	Undo     Action = "undo"

	// These change what the reactor may do, and no policy.
	PlaceHold   Action = "hold"
	ReleaseHold Action = "release"
	Pause       Action = "pause"
	Resume      Action = "resume"
)

// IsControl reports whether the action is a hold, release, pause or resume.
// Its entry has the outcome Skipped, since no policy was written.
func (a Action) IsControl() bool {
	return a == PlaceHold || a == ReleaseHold || a == Pause || a == Resume
}

// Outcome is what became of a decision.
type Outcome string

// The outcomes.
const (
	// Applied is a write that Google accepted. A handler asks for a write with it.
	Applied Outcome = "applied"
	// Observed is a write that observe mode withheld.
	Observed Outcome = "observed"
	// Pending is a write that waits for approval.
	Pending Outcome = "pending"
	// Skipped is a decision not to act.
	Skipped Outcome = "skipped"
	// Unknown is a write that is about to be sent, or got no answer.
	Unknown Outcome = "unknown"
	// Failed is a write that did not happen.
	Failed Outcome = "failed"
)

// Outcomes lists them all.
func Outcomes() []Outcome { return []Outcome{Applied, Observed, Pending, Skipped, Unknown, Failed} }

// Change is a grant, with the reason for what was decided about it.
type Change struct {
	policy.Grant
	Reason Reason `json:"reason"`
}

// Grants drops the reasons.
func Grants(changes []Change) []policy.Grant {
	var grants []policy.Grant
	for _, c := range changes {
		grants = append(grants, c.Grant)
	}
	return grants
}

// Changes gives each grant the same reason.
func Changes(reason Reason, grants ...policy.Grant) []Change {
	var changes []Change
	for _, g := range grants {
		changes = append(changes, Change{g, reason})
	}
	return changes
}

// Trigger is the change that led to a decision.
type Trigger struct {
	// Event is the audit entry's insertId.
	Event     string    `json:"event,omitempty"`
	EventTime time.Time `json:"event_time,omitzero"`
	Caller    string    `json:"caller"`
	Tool      string    `json:"tool,omitempty"`
}

// Decision is what to do to one resource about one event, and why.
type Decision struct {
	Resource resource.Name `json:"resource"`
	// ResourceUID pins a resource that is a service account against namesakes.
	ResourceUID string `json:"resource_uid,omitempty"`
	// Ancestors are the project, folders and organization that held the resource
	// at the time, nearest first. Entries stored by the first release have none.
	Ancestors []resource.Name `json:"ancestors,omitempty"`
	Action    Action          `json:"action"`
	Outcome   Outcome         `json:"outcome"`
	// Would is the outcome that an observed decision would have had in enforce mode: Applied or Pending.
	Would Outcome `json:"would,omitempty"`
	// Reason is the foremost of the changes' reasons.
	Reason Reason `json:"reason"`
	Trigger

	// Removed and Added are what the reactor did or would do.
	Removed []Change `json:"removed"`
	Added   []Change `json:"added"`
	// Left are the grants that a skipped decision leaves as they are.
	Left []Change `json:"left,omitempty"`

	// Account is the deleted or undeleted account.
	Account policy.Account `json:"account,omitzero"`
	// Source is the journal entry that this one reverses, or carries out.
	Source string `json:"source,omitempty"`
	// Operator ran the command that made this decision.
	Operator string `json:"operator,omitempty"`
	// Note is the operator's own explanation.
	Note string `json:"note,omitempty"`
	// Covers says in words what a hold, release, pause or resume applies to.
	Covers string `json:"covers,omitempty"`
	// Sweep identifies the sweep that made this decision, so that all of it can be undone at once.
	Sweep string `json:"sweep,omitempty"`
	// Notable decisions are told to people.
	Notable bool `json:"notable,omitempty"`
}

// At returns the decision with its resource and ancestors set to those of a place.
func (d Decision) At(p resource.Place) Decision {
	d.Resource, d.ResourceUID, d.Ancestors = p.Name, p.UID, nil
	for _, c := range p.Lineage {
		if c.Name != p.Name {
			d.Ancestors = append(d.Ancestors, c.Name)
		}
	}
	return d
}

// Delta is the change to the policy that the decision stands for.
func (d Decision) Delta() policy.Delta {
	return policy.Delta{Removed: Grants(d.Removed), Added: Grants(d.Added)}
}

// Changes lists every grant that the decision is about.
func (d Decision) Changes() []Change {
	return append(append(append([]Change(nil), d.Removed...), d.Added...), d.Left...)
}

// Entry is a decision in the journal.
type Entry struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Decision
	// Write is the id that the write carried to Google's audit log: that of the
	// first entry in it.
	Write string `json:"write,omitempty"`
	// Unanswered is set on a write that got no answer, and whose outcome was read from a policy that had changed since.
	// Somebody else may have made the changes of one that is applied, or reversed those of one that has failed.
	Unanswered bool `json:"unanswered,omitempty"`
	// Error is Google's answer to a write that failed.
	Error string `json:"error,omitempty"`
}

// ID derives a short identifier that is the same wherever it is derived, which
// is what makes doing something twice leave one record.
func ID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return strings.ToLower(base32.HexEncoding.EncodeToString(sum[:10]))
}

// IsID reports whether s has the form of what ID returns.
func IsID(s string) bool {
	return len(s) == 16 && strings.Trim(s, "0123456789abcdefghijklmnopqrstuv") == ""
}
