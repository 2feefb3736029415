package yamlfile

import (
	"encoding/json"
	"fmt"
	"regexp"
)

var jsonEscape = regexp.MustCompile(`\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)`)

// joinSurrogates rewrites the pairs of escapes in which JSON spells an emoji, since YAML refuses them.
func joinSurrogates(src []byte) []byte {
	if !json.Valid(src) {
		return src
	}
	return jsonEscape.ReplaceAllFunc(src, func(escape []byte) []byte {
		var text string
		if string(escape) == `\\` || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &text) != nil {
			return escape
		}
		return []byte(text)
	})
}
