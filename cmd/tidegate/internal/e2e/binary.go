// Package e2e tests the built binary from outside: real processes on loopback, with a relay in
// front of each node's cluster port that can delay and cut traffic as an ocean would.
//
// A package that uses it calls [Main] from its TestMain.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen at once. It only has to
// pass in full when a test fails, so it is generous enough for a crowded machine.
const Patience = 60 * time.Second

var binDir string

var prebuilt = flag.String("binary", "", "test this `FILE`, such as a release or a build with -race, in place of a new build")

// Main runs a package's tests and then removes the binary that they built.
func Main(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "tidegate-e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if *prebuilt != "" {
		return filepath.Abs(*prebuilt)
	}
	if binDir == "" {
		return "", errors.New("TestMain must call e2e.Main")
	}
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	root := filepath.Dir(strings.TrimSpace(string(goMod)))
	path := filepath.Join(binDir, "tidegate")
	if out, err := exec.Command("go", "build", "-C", root, "-o", path, "./cmd/tidegate").CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, dependOn(root)
})

// dependOn lists every folder under root. go test watches what a test reads, so it will not
// reuse a cached result after the binary's source has changed.
func dependOn(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}

// Binary returns the path of the tidegate binary, which it builds on first use.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("building tidegate: %v", err)
	}
	return path
}

// Command prepares a run of the binary that sees env and nothing of the user's own settings.
func Command(ctx context.Context, binary string, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	dieWithParent(cmd)
	return cmd
}

// Result is what a finished command left.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run runs the binary to its end.
func Run(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	binary := Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := Command(ctx, binary, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("tidegate %s: %v", strings.Join(args, " "), err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Eventually waits until check returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// WriteFile puts text in a file that only its owner can read, and returns the file's path.
func WriteFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
