package rke2

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// longestQuote bounds a log line in a message.
const longestQuote = 400

var (
	logrusMessage = regexp.MustCompile(`(?:^| )msg=("(?:[^"\\]|\\.)*"|\S+)`)
	klogHeader    = regexp.MustCompile(`^[IWEF](\d{4} \d\d:\d\d:\d\d\.\d+) +\d+ \S+\] `)
	errorLine     = regexp.MustCompile(
		`(?i)level=(fatal|error)|"level":"(fatal|error|panic)"|^[EF]\d{4} |\b(error|panic):|Failed (at step|to execute|to locate)`)
)

// IsErrorLine reports whether a line of the journal, or of a component's log, tells of an error.
func IsErrorLine(line string) bool { return errorLine.MatchString(line) }

// LogMessage is what a log line of RKE2's or of a Kubernetes component says, on one line and without its time and level.
func LogMessage(line string) string {
	message := klogHeader.ReplaceAllString(line, "")
	if match := logrusMessage.FindStringSubmatch(line); match != nil {
		message = match[1]
		if unquoted, err := strconv.Unquote(message); err == nil {
			message = unquoted
		}
	}
	// An error that was quoted on its way up has its own escapes.
	return strings.Join(strings.Fields(strings.NewReplacer(`\"`, `"`, `\n`, " ", `\t`, " ", `\\`, `\`).Replace(message)), " ")
}

// Quotation is LogMessage, cut at a word so that no part of a secret is left for the masking to miss.
func Quotation(line string) string {
	message := LogMessage(line)
	if len(message) <= longestQuote {
		return message
	}
	return message[:max(0, strings.LastIndexByte(message[:longestQuote], ' '))] + " ..."
}

// ContainerLines takes off what the container runtime puts before each line: the time, the stream and a flag.
func ContainerLines(log string) []string {
	lines := strings.FieldsFunc(log, func(r rune) bool { return r == '\n' })
	for i, line := range lines {
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 && (fields[1] == "stdout" || fields[1] == "stderr") {
			lines[i] = fields[3]
		}
	}
	return lines
}

// LastWords is why a container ended: the last error in its log, or else the last line.
func LastWords(log []string) string {
	for _, line := range slices.Backward(log) {
		if IsErrorLine(line) {
			return Quotation(line)
		}
	}
	if len(log) == 0 {
		return "(nothing)"
	}
	return Quotation(log[len(log)-1])
}

// KubeletLinesSince drops the lines of earlier starts. The log has the host's local time without a year, so since must
// be in the host's zone. A line without a time belongs to the one before it.
func KubeletLinesSince(log []string, since time.Time) []string {
	for i, line := range slices.Backward(log) {
		if at, known := KubeletTime(line, since); known && at.Before(since) {
			later := log[i+1:]
			if next := slices.IndexFunc(later, klogHeader.MatchString); next >= 0 {
				return later[next:]
			}
			return nil
		}
	}
	return log
}

// KubeletTime is that of a line of the kubelet's, in the zone of near and in whichever year is nearest to it.
func KubeletTime(line string, near time.Time) (at time.Time, known bool) {
	match := klogHeader.FindStringSubmatch(line)
	if match == nil {
		return at, false
	}
	at, err := time.ParseInLocation("2006 0102 15:04:05", strconv.Itoa(near.Year())+" "+match[1], near.Location())
	if half := 183 * 24 * time.Hour; at.Sub(near) > half {
		at = at.AddDate(-1, 0, 0)
	} else if near.Sub(at) > half {
		at = at.AddDate(1, 0, 0)
	}
	return at, err == nil
}
