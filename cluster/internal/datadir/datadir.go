// Package datadir is a node's data directory: private to its user, held by one process, and written
// so that a crash leaves each file either old or new.
package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/gofrs/flock"
)

// A Dir is a locked directory. The nil Dir keeps nothing: writes succeed and no file exists.
type Dir struct {
	path string
	lock *flock.Flock
}

// Open creates the directory if need be, makes it private and locks it. For "" it returns nil.
func Open(path string) (*Dir, error) {
	if path == "" {
		return nil, nil
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, "lock"))}
	// A full disk must not keep a node from serving. Every write reports it.
	if err := d.claim(); err != nil && !Full(err) {
		return nil, fmt.Errorf("data directory %s: %w", path, err)
	}
	return d, nil
}

func (d *Dir) claim() error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	// A mounted volume may belong to another user. The files in it are private all the same.
	if err := os.Chmod(d.path, 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	locked, err := d.lock.TryLock()
	if err == nil && !locked {
		return errors.New("another tidegate is using it; give each node its own name or data directory")
	}
	return err
}

// Full reports whether err means that there is no room to write.
func Full(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Close releases the lock.
func (d *Dir) Close() error {
	if d == nil {
		return nil
	}
	return d.lock.Close()
}

// Path is where the named file is.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Read passes the named file to read. If there is no such file it does nothing.
func (d *Dir) Read(name string, read func(io.Reader) error) error {
	if d == nil {
		return nil
	}
	f, err := os.Open(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	if err := read(f); err != nil {
		return fmt.Errorf("%s: %w", f.Name(), err)
	}
	return nil
}

// Write replaces the named file, durably, and returns its size. Only one goroutine may write a name.
func (d *Dir) Write(name string, write func(io.Writer) error) (int64, error) {
	if d == nil {
		return 0, nil
	}
	f, err := os.OpenFile(d.Path(name+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	err = write(f)
	size, _ := f.Seek(0, io.SeekCurrent)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		_ = os.Remove(f.Name())
		return 0, err
	}
	return size, d.rename(name+".new", name)
}

// SetAside renames a file or folder to name.old, in place of any earlier one.
func (d *Dir) SetAside(name string) error {
	if d == nil {
		return nil
	}
	if _, err := os.Lstat(d.Path(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.RemoveAll(d.Path(name + ".old")); err != nil {
		return err
	}
	return d.rename(name, name+".old")
}

func (d *Dir) rename(from, to string) error {
	if err := os.Rename(d.Path(from), d.Path(to)); err != nil || runtime.GOOS == "windows" {
		return err // Windows cannot sync a directory
	}
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
