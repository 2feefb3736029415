package admin

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/rules"
)

// A Rollback asks for an earlier version's file as the next version.
type Rollback struct {
	Version uint64 `json:"version"`
	Note    string `json:"note,omitempty"`
}

var errHoldsSecret = problemf(http.StatusForbidden, "the rules hold a secret for JWTs, so only the admin token may see them")

// hidden reports whether a rules file may let the holder of the read-only token forge a JWT.
func (s *Server) hidden(r *http.Request, source []byte) bool {
	if len(source) == 0 || s.tokens.access(r) == Write {
		return false
	}
	set, err := rules.Parse("", source)
	return err != nil || holdsSecret(set)
}

func holdsSecret(set *rules.Set) bool {
	if set.Identity.JWT == nil {
		return false
	}
	_, secret := set.Identity.JWT.Key.([]byte)
	return secret
}

func revision(state *store.State, version uint64) (store.Revision, error) {
	if rev, ok := state.Revision(version); ok {
		return rev, nil
	}
	if len(state.History) == 0 {
		return store.Revision{}, problemf(http.StatusNotFound, "no rules are stored yet")
	}
	return store.Revision{}, problemf(http.StatusNotFound, "there is no version %d of the rules: the history holds %d to %d",
		version, state.History[0].Version, state.Rules.Version)
}

func (s *Server) getRules(w http.ResponseWriter, r *http.Request) error {
	state := s.node.State()
	version, err := number(r, "version", int(state.Rules.Version), math.MaxInt32)
	if err != nil {
		return err
	}
	rev, err := revision(state, uint64(version))
	if err != nil {
		return err
	}
	if s.hidden(r, rev.Source) {
		return errHoldsSecret
	}
	w.Header().Set("ETag", fmt.Sprintf(`"%d"`, rev.Version))
	writeYAML(w, rev.Source)
	return nil
}

func (s *Server) putRules(r *http.Request) (RulesChange, error) {
	source, err := readBody(r, store.MaxRulesSize)
	if err != nil {
		return RulesChange{}, err
	}
	return s.setRules(r, fileName(r, "rules"), source, r.URL.Query().Get("note"))
}

func (s *Server) rollback(r *http.Request, to Rollback) (RulesChange, error) {
	rev, err := revision(s.node.State(), to.Version)
	if err != nil {
		return RulesChange{}, err
	}
	note := strings.TrimSuffix(fmt.Sprintf("rollback to version %d: %s", rev.Version, to.Note), ": ")
	return s.setRules(r, versionName(rev.Version), rev.Source, note)
}

func (s *Server) setRules(r *http.Request, file string, source []byte, note string) (RulesChange, error) {
	op := store.SetRules{Source: source, Note: note}
	if tag := r.Header.Get("If-Match"); tag != "" && tag != "*" {
		version, err := strconv.ParseUint(strings.Trim(strings.TrimPrefix(tag, "W/"), `"`), 10, 64)
		if err != nil {
			return RulesChange{}, invalidf(`If-Match must be one version of the rules, such as "7"`)
		}
		op.IfVersion = &version
	}
	change, err := s.compare(s.node.State(), file, source)
	if err != nil {
		return RulesChange{}, err
	}
	result, err := s.change(r, op, "rules submitted", "file", file)
	if err != nil && asProblem(err).Status == http.StatusConflict {
		err = problemf(http.StatusPreconditionFailed, "%v: get them again and redo the edit", err)
	}
	change.Version, change.Changed = result.RulesVersion, result.RulesChanged
	return change, err
}

func (s *Server) diffRules(r *http.Request) (RulesChange, error) {
	source, err := readBody(r, store.MaxRulesSize)
	if err != nil {
		return RulesChange{}, err
	}
	state := s.node.State()
	if s.hidden(r, state.Rules.Source) {
		return RulesChange{}, errHoldsSecret
	}
	return s.compare(state, fileName(r, "rules"), source)
}

func versionName(version uint64) string { return fmt.Sprint("version ", version) }
