package doctor

import (
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/remote"
)

// Command is a line for a shell: as root on Host or, without one, on the operator's machine.
type Command struct {
	Host string `json:"host,omitempty"`
	Line string `json:"command"`
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func commandLine(argv ...string) string {
	quoted := slices.Clone(argv)
	for i, word := range argv {
		if !plainWord.MatchString(word) {
			quoted[i] = remote.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

func onHost(host string, argv ...string) Command { return Command{host, commandLine(argv...)} }

func kubectl(namespace string, args ...string) Command {
	if namespace != "" {
		args = append([]string{"-n", namespace}, args...)
	}
	return Command{Line: "kubectl " + commandLine(args...)}
}

func (e *exam) drover(args ...string) Command {
	return Command{Line: commandLine(slices.Concat([]string{"drover"}, args, e.InventoryArgs)...)}
}
