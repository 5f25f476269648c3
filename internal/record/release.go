package record

import "fmt"

// ReleasePath holds what the installed rke2 said of its version, which spares each run from starting a large program.
// Its one line is the format, the inode, size and modification time of the program, a bar, and the answer.
const ReleasePath = Dir + "/release"

// StampFormat has stat -L print what a write to a program changes, and a rename does not.
var StampFormat = fmt.Sprint(formatVersion, " %i %s %.9Y")

// NoteRelease is shell text that notes a program's answer. It may fail: a note that is missing or cut short fits no program.
func NoteRelease(program, answer string) string {
	return fmt.Sprintf(`printf '%%s|%%s\n' "$(stat -L -c '%s' %s)" "$(echo %s | grep -m 1 'rke2 version ')" >%s || :`,
		StampFormat, program, answer, ReleasePath)
}

// AskRelease is shell text that prints a program's version: from the note, unless the program's stamp has changed since.
// Both are words of the shell.
func AskRelease(program, stamp string) string {
	return fmt.Sprintf(`if read -r note <%s && [ "${note%%%%|*}" = %s ]; then echo "${note#*|}"; else %s --version; fi`,
		ReleasePath, stamp, program)
}
