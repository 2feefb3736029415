package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tidegate/tidegate/cluster/store"
	"github.com/tidegate/tidegate/node/admin"
)

func newBackupCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "backup FILE",
		Short: "Save the rules, consumers and blocks to a file",
		Long: `Save the rules, consumers and blocks to a file, or to standard output for "-". Any node
will do, even one without a quorum. Counts are not in it.`,
		Example: "  tidegate backup tidegate.backup",
		Args:    cobra.ExactArgs(1),
	}, func(r *remote, args []string) error {
		return r.do(call{method: http.MethodGet, path: "/v1/backup", timeout: bulkTimeout}, func(resp *http.Response) error {
			var held admin.Contents
			download := func(w io.Writer) error {
				backup, err := store.ReadSnapshot(io.TeeReader(resp.Body, w))
				if err == nil {
					held = admin.ContentsOf(backup)
				}
				return err
			}
			if args[0] == "-" {
				return download(&r.out)
			}
			if err := replaceFile(args[0], download); err != nil {
				return fmt.Errorf("saving %s: %w", args[0], err)
			}
			return r.print(held, func() { r.printContents("saved", held) })
		})
	})
}

// replaceFile leaves the file at path as it was unless write succeeds.
func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New(`it is not a plain file; name one, or "-" for standard output`)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".tidegate-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func newRestoreCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the rules, consumers and blocks with those of a backup",
		Long: `Replace the rules, consumers and blocks with those of a backup, in every region and all at
once. The rules become a new version. A consumer that has been revoked since stays revoked.`,
		Example: "  tidegate restore tidegate.backup",
		Args:    cobra.ExactArgs(1),
	}, func(r *remote, args []string) error {
		return r.upload(args[0], func(body io.Reader) error {
			return show(r, call{method: http.MethodPost, path: "/v1/restore", body: body, timeout: bulkTimeout}, func(held admin.Contents) {
				r.printContents("restored", held)
			})
		})
	})
}

func (r *remote) printContents(verb string, c admin.Contents) {
	r.printf("%s %s, %s and the rules, at version %d\n", verb, counted(c.Consumers, "consumer"), counted(c.Blocks, "block"), c.RulesVersion)
}
