package nginx

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/rules/convert/internal/draft"
	"github.com/tidegate/tidegate/rules/convert/internal/source"
)

// stockIncludes hold no limits as they come with nginx or certbot, so they are not missed.
var stockIncludes = []string{
	"mime.types", "fastcgi_params", "fastcgi.conf", "fastcgi-php.conf", "proxy_params", "uwsgi_params", "scgi_params",
	"options-ssl-nginx.conf",
}

// A loader parses files and puts what they include in its place.
type loader struct {
	*draft.Draft
	reader   *source.Reader
	dir      string   // of the main file
	open     []string // the chain of includes
	included map[string]bool
}

// load returns one block that holds all files. One that another includes is there only once.
func load(d *draft.Draft, files []source.File, reader *source.Reader) (*directive, error) {
	l := &loader{Draft: d, reader: reader, included: map[string]bool{}}
	blocks := make([][]*directive, len(files))
	for i, f := range files {
		var err error
		l.dir = path.Dir(f.Name)
		if blocks[i], err = l.file(f); err != nil {
			return nil, err
		}
	}
	root := &directive{}
	for i, f := range files {
		if !l.included[reader.Locate(f.Name)] {
			root.block = append(root.block, blocks[i]...)
		}
	}
	return root, nil
}

func (l *loader) file(f source.File) ([]*directive, error) {
	block, templated, err := parse(f)
	if err != nil {
		return nil, err
	}
	l.Templated(templated)
	l.open = append(l.open, l.reader.Locate(f.Name))
	defer func() { l.open = l.open[:len(l.open)-1] }()
	return l.expand(block)
}

func (l *loader) expand(block []*directive) (expanded []*directive, err error) {
	for _, d := range block {
		inPlace := []*directive{d}
		if d.name == "include" {
			inPlace, err = l.include(d)
		} else {
			d.block, err = l.expand(d.block)
		}
		if err != nil {
			return nil, err
		}
		expanded = append(expanded, inPlace...)
	}
	return expanded, nil
}

func (l *loader) include(d *directive) (block []*directive, err error) {
	pattern := d.arg(0)
	stock := slices.Contains(stockIncludes, path.Base(pattern)) || strings.Contains(pattern, "modules-enabled/")
	names := l.find(pattern)
	if len(names) == 0 && !stock {
		l.Gap(d.Pos, "include %.100s finds no file, so any limits or locations in it are missing", pattern)
	}
	for _, name := range names {
		place := l.reader.Locate(name)
		if slices.Contains(l.open, place) {
			return nil, d.Errorf("%s includes itself", name)
		}
		if len(l.open) > source.MaxDepth {
			return nil, d.Errorf("%w: includes nest deeper than %d", source.ErrTooMuch, source.MaxDepth)
		}
		f, err := l.reader.Read(name)
		if errors.Is(err, source.ErrTooMuch) {
			return nil, d.Errorf("%w", err)
		} else if err != nil {
			l.Gap(d.Pos, "cannot include %v", err)
			continue
		}
		l.included[place] = true
		more, err := l.file(f)
		if err != nil {
			return nil, err
		}
		block = append(block, more...)
	}
	return block, nil
}

// find looks beside the main file and, as that may be a site in a folder of sites, one level up.
// It does so for /etc/nginx/x too: a copy of a configuration must not mix with this machine's own.
func (l *loader) find(pattern string) []string {
	relative := pattern
	if path.IsAbs(pattern) {
		_, relative, _ = strings.Cut(pattern, "/nginx/")
		relative = strings.TrimPrefix(relative, "conf/")
	}
	if relative != "" {
		for _, dir := range []string{l.dir, path.Join(l.dir, "..")} {
			if names := l.reader.Glob(path.Join(dir, relative)); len(names) > 0 {
				return names
			}
		}
	}
	if path.IsAbs(pattern) {
		return l.reader.Glob(pattern)
	}
	return nil
}
