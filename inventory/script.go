package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	listingMeta   = "_meta"
	scriptTimeout = 5 * time.Minute
)

// IsProgram reports whether a file is to be run, not read. The executable bit is not enough: on some mounts every file has it.
func IsProgram(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return false
	}
	handle, err := os.Open(path)
	if err != nil {
		return false
	}
	defer handle.Close()
	start := make([]byte, 4)
	if _, err := io.ReadFull(handle, start); err != nil {
		return false
	}
	const elf, machO, universal = "\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"
	return bytes.HasPrefix(start, []byte("#!")) || slices.Contains([]string{elf, machO, universal}, string(start))
}

func (l *loader) readScript(path string) {
	f, groups := l.askScript(path, "--list")
	if f == nil {
		return
	}
	l.readListing(f, groups, func(host string) []*variable {
		if f, variables := l.askScript(path, "--host", host); f != nil {
			return f.variables(variables)
		}
		return nil
	})
}

// askScript returns the JSON object that a script prints, or a nil file.
func (l *loader) askScript(path string, args ...string) (*file, mapping) {
	command := path + " " + strings.Join(args, " ")
	output, err := runScript(absolute(path), args)
	if err != nil {
		l.abort(Origin{File: command}.errorf("the inventory script failed: %w", err))
		return nil, nil
	}
	f := decodeFile(command, output)
	if args[0] == "--host" && strings.TrimSpace(f.text) == "" {
		return nil, nil
	}
	if !isJSON(f.text) {
		l.abort(f.at(0).errorf("the inventory script did not print a JSON object"))
		return nil, nil
	}
	m, _ := l.parseJSON(f).value.(mapping)
	return f, m
}

func runScript(path string, args []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), scriptTimeout)
	defer cancel()
	var complaint firstBytes
	reader, writer := io.Pipe()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = writer, &complaint, time.Second
	if err := cmd.Start(); errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("the interpreter on its first line does not exist, or the line ends in CRLF")
	} else if err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.Wait()
		writer.Close()
	}()
	output, err := readAtMost(reader, 0)
	if err != nil {
		reader.Close()
		cancel()
		<-ended
		return nil, fmt.Errorf("its output: %w", err)
	}
	// A child that outlives the script, such as an SSH master, may keep its output open.
	if err := <-ended; ctx.Err() != nil {
		return nil, fmt.Errorf("it did not end within %v", scriptTimeout)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, fmt.Errorf("%w\n%s", err, bytes.TrimSpace(complaint))
	}
	return output, nil
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const most = 4096
	*b = append(*b, p[:min(len(p), most-len(*b))]...)
	return len(p), nil
}

// readListing reads the format of scripts and of ansible-inventory --list. Where it has no _meta.hostvars,
// askHost, if there is one, gives each host's variables.
func (l *loader) readListing(f *file, groups mapping, askHost func(name string) []*variable) {
	var hosts []*host
	listed := map[string]*host{}
	for _, e := range groups {
		if e.key == listingMeta {
			continue
		}
		for _, h := range l.readListedGroup(f, e) {
			if listed[h.name] == nil {
				listed[h.name], hosts = h, append(hosts, h)
			}
		}
	}
	meta, _ := groups.get(listingMeta)
	hostvars, ok := l.listedMap(f, meta).get("hostvars")
	if !ok && askHost != nil {
		for _, h := range hosts {
			if !l.aborted {
				l.setHostVariables(h, askHost(h.name), h.origin)
			}
		}
	}
	for _, e := range l.listedMap(f, hostvars) {
		if h := listed[scalarText(e.key)]; h != nil {
			l.setHostVariables(h, f.variables(l.listedMap(f, e)), f.at(e.line))
		}
	}
}

func (l *loader) readListedGroup(f *file, e entry) (hosts []*host) {
	name, at := scalarText(e.key), f.at(e.line)
	g := l.group(name, at)
	sections, ok := e.value.(mapping)
	if !ok {
		sections = mapping{{key: "hosts", value: e.value, line: e.line}}
	} else if !slices.ContainsFunc(sections, func(e entry) bool { return slices.Contains(groupSections, scalarText(e.key)) }) {
		// To Ansible this is one host with its variables, in a group of the same name.
		sections = mapping{{key: "hosts", value: []any{name}, line: e.line}, {key: "vars", value: sections, line: e.line}}
	}
	for _, section := range sections {
		switch section.key {
		case "hosts":
			for _, name := range l.listedNames(f, section) {
				hosts = append(hosts, l.addHost(g, name, nil, f.at(section.line)))
			}
		case "children":
			for _, name := range l.listedNames(f, section) {
				l.addChild(g, l.group(name, at), f.at(section.line))
			}
		case "vars":
			l.setGroupVariables(g, f.variables(l.listedMap(f, section))...)
		}
	}
	return hosts
}

func (l *loader) listedMap(f *file, e entry) mapping {
	m, ok := e.value.(mapping)
	if !ok && e.value != nil {
		l.fail(f.at(e.line).errorf("%q must be a map, but it is %s", e.key, kindOf(e.value)))
	}
	return m
}

func (l *loader) listedNames(f *file, e entry) (names []string) {
	items, ok := e.value.([]any)
	if len(items) > maxHosts {
		l.abort(&Error{f.at(e.line), errTooManyHosts})
	}
	for _, item := range items {
		name, _ := asText(item)
		names, ok = append(names, name), ok && name != ""
	}
	if !ok {
		l.fail(f.at(e.line).errorf("%q must be a list of names", e.key))
	}
	if !ok || l.aborted {
		return nil
	}
	return names
}
