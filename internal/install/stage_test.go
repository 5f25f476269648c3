package install

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/drover-rke2/drover/internal/record"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/shell/shelltest"
	"github.com/drover-rke2/drover/internal/spec"
)

func artifact(name, content string, data rke2.DataDir) Artifact {
	return Artifact{Version: current, Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content))), Data: data}
}

func TestADownloadGetsItsNameOnlyWithTheRightSum(t *testing.T) {
	h, a := shelltest.New(t), artifact("rke2.tar.gz", "good", "")
	download := DownloadScript(a, "https://me:hunter2@mirror.example", spec.Proxy{}, spec.Retry{Times: 1})
	h.Fake("curl", `cat >"$ROOT/request"; env >"$ROOT/env"; while [ "$1" != -o ]; do shift; done; cp "$ROOT/served" "$2"`)
	h.Fake("kill", `kill "$@"`) // the script ends its own progress loop
	h.Write("/served", "bad")
	if _, err := h.Run(t.Context(), download); err == nil || !strings.Contains(err.Error(), "not "+a.SHA256) || h.Files("/var") != "" {
		t.Errorf("got %v and the files %s", err, h.Files("/var"))
	}
	if calls := h.Calls(); strings.Count(calls, "curl ") != 2 || strings.Contains(calls+h.Read("/env"), "hunter2") {
		t.Errorf("curl should run twice, and get the password only as input:\n%s%s", calls, h.Read("/env"))
	}
	h.Write("/served", "good")
	h.Must(download)
	shelltest.Equal(t, h.Files("/var"), a.Staged())
	shelltest.Equal(t, h.Read("/request"), `url = "`+rke2.ArtifactURL("https://me:hunter2@mirror.example", current, a.Name)+"\"\n")
	h.Calls()
	h.Must(download)
	shelltest.Equal(t, h.Calls(), "")
}

func TestAPushedArchiveIsCheckedAndPlaced(t *testing.T) {
	h, a := shelltest.New(t), artifact("new.tar", "good", "/srv/it's data")
	h.Write(a.Staged(), "bad")
	shelltest.Equal(t, h.Must(HasScript(a))+h.Files("/srv"), "")
	h.Write(a.Unchecked(), "bad")
	for _, script := range []string{AcceptScript(a), PlaceScript([]Artifact{a}, nil)} {
		if _, err := h.Run(t.Context(), script); err == nil || h.Files("/") != "" {
			t.Errorf("got %v and the files %s", err, h.Files("/"))
		}
	}
	h.Write(a.Unchecked(), "good")
	h.Write(a.Data.Images()+"/old one.tar", "")
	h.Write(a.Data.Images()+"/own.tar", "")
	for _, script := range []string{AcceptScript(a), PlaceScript([]Artifact{a}, []string{"old one.tar"})} {
		h.Must(script)
		h.Must(script)
		shelltest.Equal(t, h.Must(HasScript(a)), "yes\n")
	}
	shelltest.Equal(t, h.Files("/srv"), a.Data.Images()+"/new.tar "+a.Data.Images()+"/own.tar")
	shelltest.Equal(t, fmt.Sprint(record.ParseImages([]byte(h.Read(record.ImagesPath))).Archives), "[new.tar]")
}
