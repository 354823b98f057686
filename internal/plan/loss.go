package plan

import (
	"cmp"
	"time"

	"iam-reactor/internal/audit"
	"iam-reactor/internal/policy"
)

// Loss is a grant that a resource lacks, with the evidence that it belongs there.
type Loss struct {
	policy.Grant
	// HeldAt is the latest time at which the resource is known to have had the grant. It is zero if the loss is only inferred.
	HeldAt time.Time
	// Removal is the write that took the grant. If only Cloud Asset's history shows
	// it, it has no ID and no caller. It is zero if nothing shows it.
	Removal audit.Event
	// record is what shows the grant, if Google's records do.
	record held
	// historyReaches is set if Cloud Asset's history has the very policy that lacks the grant, and so is not behind.
	historyReaches bool
	// lastLogged is the newest policy that the log showed when the loss was found, and readEtag that of the policy which lacked the grant.
	lastLogged version
	readEtag   string
	// remembered is set if only the store says that the resource had the grant.
	remembered bool
}

// Proven reports whether Google's own records show that the resource had the grant.
func (l Loss) Proven() bool { return !l.HeldAt.IsZero() && !l.remembered }

// etagOnRecord returns the etag up to which the policy's writes were accounted for, when the loss
// was found at a time. Only for as long as the index can be behind does an assessment read every write.
func (l Loss) etagOnRecord(found time.Time) string {
	if l.lastLogged.etag != "" && found.Sub(l.lastLogged.written) < IndexLag {
		return l.lastLogged.etag
	}
	return l.readEtag
}

// held returns the record that a repair or a restore of the loss is about.
func (l Loss) held() held {
	h := l.record
	h.heldAt, h.namedAt = l.HeldAt, cmp.Or(h.namedAt, l.HeldAt)
	return h
}

func (w word) loss() Loss {
	l := Loss{Grant: w.grant, HeldAt: w.heldAt, record: w.held}
	if w.removed {
		l.Removal = w.by.Event
	}
	return l
}
