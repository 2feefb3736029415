package azure

import (
	"html"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/traffic"
)

const maxExpression = 64 << 10 // bytes

// An expression begins an attribute or the text of an element. Comments and CDATA are passed over.
var expressionStart = regexp.MustCompile(`(?s)<!--.*?(?:-->|$)|<!\[CDATA\[.*?(?:\]\]>|$)|(?:=\s*["']|>)\s*@[({]`)

// wellFormed escapes the raw quotes, ampersands and angle brackets that Azure accepts inside
// @(...) and @{...}, and empties comments, in which it accepts "--". Lines stay where they are.
func wellFormed(text string) string {
	var out strings.Builder
	for failures := 0; failures < 64; {
		found := expressionStart.FindStringIndex(text)
		if found == nil {
			break
		}
		start, end := found[0], found[1]
		switch {
		case strings.HasPrefix(text[start:], "<!--"):
			out.WriteString(text[:start] + strings.Repeat("\n", strings.Count(text[start:end], "\n")))
		case text[start] == '<':
			out.WriteString(text[:end])
		default:
			open := end - 1
			length := traffic.Closing(text[open:min(len(text), open+maxExpression)]) + 1
			if length == 0 {
				failures, length = failures+1, 1
			}
			end = open + length
			out.WriteString(text[:open] + html.EscapeString(entities.Replace(text[open:end])))
		}
		text = text[end:]
	}
	return out.String() + text
}

var entities = strings.NewReplacer("&quot;", `"`, "&apos;", "'", "&lt;", "<", "&gt;", ">", "&amp;", "&", "&#34;", `"`, "&#39;", "'", "&#xA;", " ", "&#xD;", " ")
