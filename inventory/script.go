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

	"github.com/drover-rke2/drover/internal/textfile"
)

const scriptTimeout = 5 * time.Minute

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
		_, cause := textfile.Decode(output)
		l.abort(&Error{f.at(0), errors.Join(errors.New("the inventory script did not print a JSON object"), cause)})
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
