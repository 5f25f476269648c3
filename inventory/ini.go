package inventory

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/shlex"
)

var (
	sectionHeader = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	childLine     = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)
)

func isBlankOrComment(line string) bool { return line == "" || line[0] == '#' || line[0] == ';' }

// iniReader reads one INI hosts file. Its messages quote no values, which may be passwords.
type iniReader struct {
	*loader
	*file
	current *group
	// section reads a line of the current section.
	section func(line string, at Origin)
	// awaited holds the uses of groups that the file has yet to declare.
	awaited map[string][]groupUse
}

// groupUse is a line in [parent:children], or without a parent a [group:vars] header.
type groupUse struct {
	parent *group
	origin Origin
}

func (l *loader) readINI(f *file) {
	if !l.fitsParser(f, iniItemMarks) {
		return
	}
	r := &iniReader{loader: l, file: f, current: l.inv.groups[groupUngrouped], awaited: map[string][]groupUse{}}
	r.section = r.hostLine
	number := 0
	for line := range strings.Lines(f.text) {
		number++
		switch line = strings.TrimSpace(line); {
		case l.aborted:
			return
		case isBlankOrComment(line):
		case line[0] == '[' && r.header(line, f.at(number)):
		default:
			r.section(line, f.at(number))
		}
	}
	r.refuseAwaited()
}

// skipSection passes over the lines after a fault that would make an error of each.
func skipSection(string, Origin) {}

// header reports false for a host line that merely starts with a bracket.
func (r *iniReader) header(line string, at Origin) bool {
	m := sectionHeader.FindStringSubmatch(line)
	if m == nil {
		if _, rest, _ := strings.Cut(line, "]"); strings.HasSuffix(line, "]") || isBlankOrComment(strings.TrimSpace(rest)) {
			r.fail(at.errorf("a section header must be [group], [group:children] or [group:vars], without spaces, " +
				"and only a # comment may follow it"))
			r.section = skipSection
			return true
		}
		return false
	}
	name, kind := m[1], m[2]
	if r.garbled(name) {
		r.fail(&Error{at, errNotUTF8})
	}
	switch kind {
	case "", "hosts":
		r.section = r.hostLine
	case "children":
		r.section = r.childLine
	case "vars":
		r.section = r.variableLine
		if r.inv.groups[name] == nil {
			r.awaited[name] = append(r.awaited[name], groupUse{origin: at})
		}
	default:
		r.fail(at.errorf("the section type %s is not 'children' or 'vars'", quote(kind)))
		r.section = skipSection
	}
	r.current = r.group(name, at)
	if kind != "vars" {
		for _, use := range r.awaited[name] {
			if use.parent != nil {
				r.addChild(use.parent, r.current, use.origin)
			}
		}
		delete(r.awaited, name)
	}
	return true
}

func (r *iniReader) refuseAwaited() {
	declared := slices.DeleteFunc(r.inv.Groups(), func(name string) bool { return r.awaited[name] != nil })
	names := slices.SortedFunc(maps.Keys(r.awaited), func(a, b string) int {
		return r.awaited[a][0].origin.Line - r.awaited[b][0].origin.Line
	})
	for _, name := range names[:min(len(names), maxErrors+1)] {
		use, section := r.awaited[name][0], "["+name+":vars] is for"
		if use.parent != nil {
			section = "[" + use.parent.name + ":children] includes"
		}
		r.fail(use.origin.errorf("%s the undefined group %s%s\nCorrect the name, or declare the group with a line [%s].",
			section, quote(name), suggestion(name, declared), name))
	}
}

func (r *iniReader) childLine(line string, at Origin) {
	switch m := childLine.FindStringSubmatch(line); {
	case m == nil:
		r.fail(at.errorf("expected one group name, since this is a :children section"))
	case r.inv.groups[m[1]] == nil:
		if r.spend(1, at); len(r.awaited) > maxGroups {
			r.abort(&Error{at, errTooManyGroups})
		}
		r.awaited[m[1]] = append(r.awaited[m[1]], groupUse{r.current, at})
	default:
		r.addChild(r.current, r.inv.groups[m[1]], at)
	}
}

func (r *iniReader) variableLine(line string, at Origin) {
	name, text, ok := strings.Cut(line, "=")
	if !ok {
		r.fail(at.errorf("expected key=value, since this is a :vars section"))
		return
	}
	v := r.variable(strings.TrimSpace(name), strings.TrimSpace(text), at)
	if v.value == v.text && (strings.Contains(v.text, " #") || strings.Contains(v.text, " ;")) && v.text == strings.TrimSpace(text) {
		r.warn(at, "what looks like a comment is part of the value of %s; put it on a line of its own", v.name)
	}
	r.setGroupVariables(r.current, v)
}

func (r *iniReader) hostLine(line string, at Origin) {
	words, err := shellWords(line)
	if err != nil {
		r.fail(&Error{at, err})
		return
	}
	if words[0] == "---" || strings.HasSuffix(words[0], ":") {
		r.fail(at.errorf("a host cannot be '---' or end in ':'; this looks like YAML, but the file is read as INI"))
		r.section = skipSection
		return
	}
	if r.garbled(words[0]) {
		r.fail(&Error{at, errNotUTF8})
	}
	var variables []*variable
	for i, word := range words[1:] {
		name, text, ok := strings.Cut(word, "=")
		if ok {
			variables = append(variables, r.variable(name, text, at))
			continue
		}
		hint := "Write no spaces around '=', and quote a value that holds spaces."
		if strings.HasPrefix(word, ";") {
			hint = "A ';' starts no comment on a host line. Use '#'."
		}
		r.fail(at.errorf("expected key=value after the host's name, but word %d has no '='\n%s", i+2, hint))
		break
	}
	r.addHosts(r.current, words[0], variables, at)
}

func (r *iniReader) variable(name, text string, at Origin) *variable {
	v := &variable{name: name, origin: at, secret: r.secret}
	var err error
	if v.value, v.text, err = iniValue(text, at); err != nil {
		r.fail(at.errorf("%s: %w", name, err))
	}
	if r.garbled(name) || r.garbled(v.text) {
		r.fail(&Error{at, errNotUTF8})
	}
	return v
}

func shellWords(line string) ([]string, error) {
	words, err := shlex.SplitUpToComment(line)
	switch {
	case errors.Is(err, shlex.ErrLastBackslash):
		return nil, fmt.Errorf("%w, but a host cannot go on in the next line", err)
	case len(words) > maxItems:
		return nil, errors.New("more than 200,000 words on a line, which is the limit")
	}
	return words, err
}
