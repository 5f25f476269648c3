package history

import (
	"context"
	"os/exec"
	"strings"
)

// Git is the state of the repository that holds the inventory.
type Git struct {
	Commit string `json:"commit"`
	Dirty  bool   `json:"dirty"`
}

func (g Git) String() string {
	short := g.Commit[:min(len(g.Commit), 10)]
	if g.Dirty {
		return short + "+dirty"
	}
	return short
}

// ReadGit returns nil unless Git tracks files in the inventory's folder. Any changed file makes the repository dirty, and so does
// a new one that drover may read: in that folder, or YAML anywhere. What drover and a pipeline write does not.
func ReadGit(ctx context.Context, dir string) *Git {
	failed := false
	git := func(args ...string) string {
		output, err := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-C", dir}, args...)...).Output()
		failed = failed || err != nil
		return strings.TrimSpace(string(output))
	}
	if git("ls-files", ".") == "" {
		return nil
	}
	state := &Git{Commit: git("rev-parse", "HEAD")}
	state.Dirty = git("status", "--porcelain", "--untracked-files=no") != "" ||
		git("ls-files", "--others", "--exclude-standard", "--exclude=artifacts/", "--exclude=credentials/", ".", ":/*.yml", ":/*.yaml") != ""
	if failed {
		return nil
	}
	return state
}
