package admin

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/tidegate/tidegate/cluster"
	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node"
	"github.com/tidegate/tidegate/rules"
)

// A Problem is the body of a failed call, after RFC 9457.
type Problem struct {
	Status int             `json:"status"`
	Title  string          `json:"title"`
	Detail string          `json:"detail"`
	Errors []rules.Problem `json:"errors,omitempty"` // the faults of an uploaded file
}

func (p *Problem) Error() string {
	if len(p.Errors) == 0 {
		return p.Detail
	}
	return p.Detail + "\n" + rules.Errors(p.Errors).Error()
}

func problemf(status int, format string, args ...any) *Problem {
	return &Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

func invalidf(format string, args ...any) error {
	return problemf(http.StatusBadRequest, format, args...)
}

var refusalStatus = map[store.Code]int{
	store.Invalid:  http.StatusBadRequest,
	store.NotFound: http.StatusNotFound,
	store.Conflict: http.StatusConflict,
}

func asProblem(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return problemf(http.StatusRequestEntityTooLarge, "the body is over the limit of %d KiB", tooLarge.Limit>>10)
	}
	if faults, ok := errors.AsType[rules.Errors](err); ok {
		p := problemf(http.StatusBadRequest, "the file has errors, so nothing was changed")
		p.Errors = faults
		return p
	}
	status := http.StatusInternalServerError
	switch refusal, refused := errors.AsType[*store.Error](err); {
	case refused:
		status = refusalStatus[refusal.Code]
	case errors.Is(err, node.ErrUnknownRule):
		status = http.StatusNotFound
	case errors.Is(err, node.ErrBadKey), errors.Is(err, node.ErrBadTerms):
		status = http.StatusBadRequest
	case errors.Is(err, cluster.ErrNoQuorum), errors.Is(err, node.ErrClosed):
		status = http.StatusServiceUnavailable
	}
	return problemf(status, "%v", err)
}
