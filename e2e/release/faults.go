package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	faultsPath = "/lab/faults"
	pieces     = 50
	pause      = 100 * time.Millisecond
)

// Kind is a way for a download to go wrong.
type Kind string

// The kinds of fault. Only Fail applies to channels too.
const (
	Corrupt  Kind = "corrupt"  // one bit is wrong
	Fail     Kind = "fail"     // the answer is 503
	Slow     Kind = "slow"     // the file takes five seconds
	Stall    Kind = "stall"    // half of the file arrives, and the rest once the faults are replaced
	Truncate Kind = "truncate" // the connection closes half way
)

// Kinds lists every Kind.
var Kinds = []Kind{Corrupt, Fail, Slow, Stall, Truncate}

// Fault makes some requests go wrong.
type Fault struct {
	Kind Kind `json:"kind"`
	// Match is a part of the path, such as ".tar.gz". Empty matches every request.
	Match string `json:"match"`
	// Count is how many requests go wrong. 0 means all.
	Count int `json:"count"`
}

// SetFaults replaces the faults of the server at address.
func SetFaults(client *http.Client, address string, faults ...Fault) error {
	body, err := json.Marshal(faults)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(http.MethodPut, "http://"+address+faultsPath, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the release server refused %s: the kinds are %v", body, Kinds)
	}
	return nil
}

type faults struct {
	mu         sync.Mutex
	active     []Fault
	generation int
}

func (f *faults) replace(w http.ResponseWriter, r *http.Request) {
	var active []Fault
	unknown := func(fault Fault) bool { return !slices.Contains(Kinds, fault.Kind) }
	if json.NewDecoder(r.Body).Decode(&active) != nil || slices.ContainsFunc(active, unknown) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.active = active
	f.generation++
}

// take uses up one occurrence of the first fault that applies.
func (f *faults) take(path string, kinds ...Kind) Kind {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, fault := range f.active {
		if !slices.Contains(kinds, fault.Kind) || !strings.Contains(path, fault.Match) {
			continue
		}
		if f.active[i].Count--; fault.Count == 1 {
			f.active = slices.Delete(f.active, i, i+1)
		}
		return fault.Kind
	}
	return ""
}

func (f *faults) currentGeneration() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.generation
}

// trickle sends content in pieces, misbehaving between them.
func (f *faults) trickle(w http.ResponseWriter, r *http.Request, content []byte, kind Kind) {
	generation := f.currentGeneration()
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	for i := range pieces {
		if _, err := w.Write(content[len(content)*i/pieces : len(content)*(i+1)/pieces]); err != nil {
			return
		}
		_ = http.NewResponseController(w).Flush()
		switch {
		case kind == Slow:
			time.Sleep(pause)
		case kind == Truncate && i == pieces/2:
			return
		case kind == Stall && i == pieces/2:
			for f.currentGeneration() == generation && r.Context().Err() == nil {
				time.Sleep(pause)
			}
		}
	}
}
