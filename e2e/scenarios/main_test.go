// Package scenarios tests drover, and the lab itself, end to end. Run `make build lab` first.
package scenarios

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/drover-rke2/drover/e2e/harness"
)

func TestMain(m *testing.M) {
	if err := harness.Unavailable(); err != nil {
		fmt.Fprintln(os.Stderr, "the lab cannot run here:", err)
	}
	// Set before the command line is parsed, so that -parallel overrides it.
	if err := flag.Set("test.parallel", strconv.Itoa(labsAtOnce())); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

// labsAtOnce goes by the cores and the memory.
func labsAtOnce() int {
	var machine unix.Sysinfo_t
	if unix.Sysinfo(&machine) != nil {
		return 1
	}
	coresPerLab, memoryPerLab := 1, uint64(3<<30)
	if harness.Real {
		coresPerLab, memoryPerLab = 2, 7<<30
	}
	return max(1, min(runtime.GOMAXPROCS(0)/coresPerLab, int(machine.Totalram*uint64(machine.Unit)/memoryPerLab)))
}
