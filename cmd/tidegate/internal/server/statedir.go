package server

import (
	"os"
	"path/filepath"
)

// StateDir is the folder that holds the default data directories, one for each node name.
func StateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "tidegate"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "tidegate"), err
}
