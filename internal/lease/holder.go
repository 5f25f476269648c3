package lease

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"time"
)

const formatVersion = 1

// Holder is one run of drover, as the servers record it.
type Holder struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
	User    string `json:"user"`
	Machine string `json:"machine"`
	PID     int    `json:"pid"`
	// Command is shown to other operators, so it must hold no secret.
	Command string    `json:"command"`
	Started time.Time `json:"started"`
}

func ThisRun(command string, started time.Time) Holder {
	name := os.Getenv("USER")
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	machine, _ := os.Hostname() // the rest still tells who it is
	return Holder{
		Version: formatVersion, ID: rand.Text(), User: cmp.Or(os.Getenv("SUDO_USER"), name), Machine: machine, PID: os.Getpid(),
		Command: command, Started: started.UTC(),
	}
}

func (h Holder) String() string {
	if h.Version != formatVersion {
		return "another version of drover"
	}
	return fmt.Sprintf("%s@%s (pid %d), with '%s', started %s",
		h.User, h.Machine, h.PID, h.Command, h.Started.Format("2006-01-02 15:04:05 UTC"))
}

// outranks settles a race, the same way for both sides whatever their clocks say.
func (h Holder) outranks(other Holder) bool {
	return cmp.Or(h.Started.Compare(other.Started), cmp.Compare(h.ID, other.ID)) < 0
}

// Record is a Holder as one line of JSON. The servers only store and compare it. It is empty for nobody.
type Record string

func (h Holder) record() Record {
	line, err := json.Marshal(h)
	if err != nil {
		panic(err) // the type holds nothing that JSON cannot
	}
	return Record(line)
}

// Holder is zero for a record that cannot be read, which holds the lease all the same.
func (r Record) Holder() Holder {
	var holder Holder
	if json.Unmarshal([]byte(r), &holder) != nil {
		return Holder{}
	}
	return holder
}
