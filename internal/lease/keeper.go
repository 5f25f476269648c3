package lease

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/drover-rke2/drover/internal/remote"
)

// dir is on a tmpfs, so no lease outlives a reboot. It holds two records:
//
//	holder  who has this server, for as long as a process keeps the file locked
//	last    who last won the whole lease, or broke it
//
// A lock on the folder itself guards both while they are read or replaced.
const dir = "/run/drover-lease"

// readRecords sets $holder and $last, and leaves the folder locked.
const readRecords = `dir=` + dir + `; holder= last=
exec 9<$dir && flock -w 10 9 || { echo "$dir cannot be locked" >&2; exit 1; }
[ ! -e $dir/last ] || read -r last <$dir/last
[ ! -e $dir/holder ] || flock -n -s $dir/holder true || { read -r holder <$dir/holder; holder=${holder:-unknown}; }
`

// keeperScript prints the two records and, unless another run has the server, holds it for as long as heartbeats
// come. A run that comes back replaces its own earlier keeper, which may not have noticed the lost link yet.
// The first heartbeat says that the run has won.
const keeperScript = `me=%s; umask 077; [ -d ` + dir + ` ] || mkdir -p ` + dir + ` || exit
` + readRecords + `if [ -n "$holder" ] && [ "$holder" != "$me" ]; then printf '%%s\n' "$holder" "$last"; exit; fi
rm -f $dir/holder && exec 8>$dir/holder && flock -n 8 && printf '%%s\n' "$me" >&8 || exit
exec 9<&-
printf '%%s\n' "$me" "$last"
while [ -n "$(timeout %g head -c 1)" ] && [ $dir/holder -ef /proc/self/fd/8 ]; do
	if [ "$last" != "$me" ]; then
		{ flock 9 && [ $dir/holder -ef /proc/self/fd/8 ] && printf '%%s\n' "$me" >$dir/last; } 9<$dir || exit
		last=$me
	fi
	echo
done
`

// Host is the way to a server.
type Host interface {
	Run(ctx context.Context, script string) ([]byte, error)
	Start(ctx context.Context, script string) (*remote.Process, error)
}

// keeper is the process that holds one server.
type keeper struct {
	process *remote.Process
	// lines is closed when the process has ended or its link is lost.
	lines <-chan string
	stop  context.CancelFunc
}

// answer is what a server said when it was asked for.
type answer struct {
	// keeper is nil if holder is another run.
	keeper       *keeper
	holder, last Record
}

// settled tells a rival that has won from one that is still asking the other servers.
func (a answer) settled() bool { return a.holder == a.last }

// ask tries to take one server, within patience. The keeper ends with ctx.
func ask(ctx context.Context, host Host, me Record, expiry, patience time.Duration) (answer, error) {
	limited, stop := context.WithCancel(ctx)
	timer := time.AfterFunc(patience, stop)
	defer timer.Stop()
	failed := func(err error) (answer, error) {
		if limited.Err() != nil {
			err = cmp.Or(ctx.Err(), fmt.Errorf("no answer within %s", patience))
		}
		stop()
		return answer{}, err
	}
	process, err := host.Start(limited, fmt.Sprintf(keeperScript, remote.Quote(string(me)), expiry.Seconds()))
	if err != nil {
		return failed(err)
	}
	lines := readLines(limited, process.Stdout)
	holder := <-lines
	last, answered := <-lines
	if !answered {
		return failed(cmp.Or(process.Wait(), io.ErrUnexpectedEOF))
	}
	a := answer{holder: Record(holder), last: Record(last)}
	if a.holder != me {
		stop()
		return a, nil
	}
	a.keeper = &keeper{process: process, lines: lines, stop: stop}
	return a, nil
}

func readLines(ctx context.Context, r io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

// beat makes one round trip, and reports whether the server is still held.
func (k *keeper) beat() bool {
	// A write can block on a dead link. Its failure shows as the end of the output.
	go func() { _, _ = io.WriteString(k.process.Stdin, ".") }()
	_, held := <-k.lines
	return held
}

// Inspect returns the record of the run that has a server, if any. It changes nothing.
func Inspect(ctx context.Context, host Host) (Record, error) {
	output, err := host.Run(ctx, "[ -d "+dir+" ] || exit 0\n"+readRecords+`printf %s "$holder"`)
	return Record(strings.TrimSpace(string(output))), err
}

// Break takes a server from the run with that record, and leaves alone any other that has come since. It waits
// a few heartbeats for the run to hear of it.
func Break(ctx context.Context, host Host, holder Record, by Holder) error {
	_, err := host.Run(ctx, fmt.Sprintf(`[ -d `+dir+` ] || exit 0
`+readRecords+`[ "${holder:-$last}" = %s ] || exit 0
printf '%%s\n' %s >$dir/last || exit
[ -n "$holder" ] || exit 0
exec 8<$dir/holder && rm $dir/holder || exit
exec 9<&-
flock -s -w %g 8 || true`, remote.Quote(string(holder)), remote.Quote(string(by.record())), usual.doubt.Seconds()))
	return err
}
