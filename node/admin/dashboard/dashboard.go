// Package dashboard serves the dashboard's files. They hold no data: the page gets all of that from
// the admin API, with a token.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"
)

// Clients choose much of the text on the page. Trusted Types with no policy make the browser refuse
// every way of turning a string into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed site
var embedded embed.FS

// Handler serves the page at / and the rest below /assets/.
func Handler() http.Handler {
	site, _ := fs.Sub(embedded, "site") // the name is valid
	files := http.FileServerFS(site)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-cache")
		files.ServeHTTP(w, r)
	})
}
