// Package source reads other gateways' files, within limits and with the line of everything in them.
package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on what one import reads.
const (
	MaxFileSize  = 4 << 20  // bytes
	MaxTotalSize = 32 << 20 // bytes; a file counts each time that it is included
	MaxFiles     = 10_000
	MaxDepth     = 32 // of blocks, elements and includes
)

// A Pos is a line of a file.
type Pos struct {
	File string
	Line int
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Errorf returns an error that begins with the position.
func (p Pos) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// A File is text in UTF-8 whose lines end in \n, however it was saved.
type File struct{ Name, Text string }

// Start is the file's first line.
func (f File) Start() Pos { return Pos{f.Name, 1} }

// ErrTooMuch is wrapped by the errors for input that is past a limit.
var ErrTooMuch = errors.New("too much to import")

// A Reader reads files by slash-separated names: absolute ones from the root of FS, others from Dir.
type Reader struct {
	FS    fs.FS
	Dir   string
	Stdin io.Reader // the file named -

	files, bytes int
}

// Locate returns the place of a file in FS.
func (r *Reader) Locate(name string) string {
	if !path.IsAbs(name) {
		name = path.Join("/", r.Dir, name)
	}
	return path.Join(".", path.Clean(name))
}

// Read reads one file.
func (r *Reader) Read(name string) (File, error) {
	data, err := r.readCapped(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	r.files++
	r.bytes += len(data)
	switch {
	case err != nil:
		return File{}, fmt.Errorf("%s: %w", name, err)
	case len(data) > MaxFileSize:
		return File{}, fmt.Errorf("%s: %w: the file is larger than %d MiB", name, ErrTooMuch, MaxFileSize>>20)
	case r.bytes > MaxTotalSize || r.files > MaxFiles:
		return File{}, fmt.Errorf("%s: %w: more than %d files or %d MiB in all", name, ErrTooMuch, MaxFiles, MaxTotalSize>>20)
	}
	text := decode(data)
	if strings.ContainsRune(text, 0) {
		return File{}, fmt.Errorf("%s: this is not a text file; if it is an archive, unpack it first", name)
	}
	return File{name, text}, nil
}

// ReadAll reads the named files, each of them once. Of a folder, it reads those that fit the patterns.
func (r *Reader) ReadAll(names, patterns []string) (files []File, err error) {
	seen := map[string]bool{}
	for _, name := range r.enterFolders(names, patterns) {
		if seen[r.Locate(name)] {
			continue
		}
		seen[r.Locate(name)] = true
		f, err := r.Read(name)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s: found no file like %s", strings.Join(names, ", "), strings.Join(patterns, " or "))
	}
	return files, nil
}

func (r *Reader) enterFolders(names, patterns []string) (files []string) {
	for _, name := range names {
		if info, err := fs.Stat(r.FS, r.Locate(name)); err != nil || !info.IsDir() {
			files = append(files, name)
			continue
		}
		for _, pattern := range patterns {
			files = append(files, r.Glob(path.Join(name, pattern))...)
		}
	}
	return files
}

func (r *Reader) readCapped(name string) ([]byte, error) {
	if name == "-" && r.Stdin != nil {
		return io.ReadAll(io.LimitReader(r.Stdin, MaxFileSize+1))
	}
	f, err := r.FS.Open(r.Locate(name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, MaxFileSize+1))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode also reads UTF-16, which is what Windows PowerShell redirects a command's output to.
func decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // bad bytes are replaced
	return lineEnds.Replace(string(text))
}

// Glob returns the regular files that fit a pattern, in order of name.
func (r *Reader) Glob(pattern string) (names []string) {
	found, _ := fs.Glob(r.FS, r.Locate(pattern)) // a malformed pattern fits nothing
	for _, name := range found {
		if info, err := fs.Stat(r.FS, name); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if below, ok := strings.CutPrefix("/"+name, strings.TrimSuffix(path.Join("/", r.Dir), "/")+"/"); ok && !path.IsAbs(pattern) {
			names = append(names, below)
		} else {
			names = append(names, "/"+name)
		}
	}
	return names
}
