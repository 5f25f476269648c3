package addon

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

func parse(t *testing.T, text string) Object {
	t.Helper()
	objects, err := Parse([]byte(text))
	if err != nil || len(objects) != 1 {
		t.Fatalf("%d objects: %v", len(objects), err)
	}
	return objects[0]
}

// live reads an object with its status.
func live(t *testing.T, text string) Object {
	t.Helper()
	object, err := ParseMap([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestAFileReadsBackAsItsObjects(t *testing.T) {
	object := parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, number: 12345678901,
		data: {"on": "yes", octal: "0755", empty: "", lines: "a\n---\n b\n", tilde: "~", time: "12:30", "1": "1e3", "=": "=",
		  day: "2020-01-01"}}`)
	a, err := New("a", []Object{object}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if diff := NewViewer(nil).Diff(object, parse(t, string(a.Content))); diff != "" {
		t.Errorf("the file says something else:\n%s", diff)
	}
}

func TestADiffHidesSecretsEvenOnceTheInventoryHasForgottenThem(t *testing.T) {
	release := func(secret string) Object {
		objects, err := Chart{
			Name: "db", Namespace: "db", Values: map[string]any{"dsn": []any{"host=db word=" + secret}, "size": secret[:1] + "Gi"},
		}.Objects("db", false)
		if err == nil {
			_, err = New("db", objects, []string{secret})
		}
		if err != nil {
			t.Fatal(err)
		}
		return objects[0]
	}
	viewer := NewViewer([]string{"2-new-word"})
	diff := viewer.Diff(release("1-old-word"), release("2-new-word"))
	if strings.Contains(diff, "-word") || strings.Count(diff, "      - host=db word=********\n") != 2 ||
		!strings.Contains(diff, "-    size: 1Gi") {
		t.Errorf("the diff is:\n%s", diff)
	}
	if text := viewer.YAML(release("2-new-word")); strings.Contains(text, "-word") || parse(t, text).Text("spec", "valuesContent") == "" {
		t.Errorf("the object is shown as:\n%s", text)
	}

	applied := live(t, `{apiVersion: v1, kind: Secret, data: {a: b2xk}, metadata: {name: s, annotations: `+
		`{kubectl.kubernetes.io/last-applied-configuration: b2xk}}}`)
	diff = viewer.Diff(applied, parse(t, `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: new}}`))
	if strings.Contains(diff, "b2xk") || strings.Contains(diff, "bmV3") || !strings.Contains(diff, "-  a: '********'\n+  a: '********'") {
		t.Errorf("the diff is:\n%s", diff)
	}
}

func TestADiffHidesNoMoreThanTheSecrets(t *testing.T) {
	config := func(secrets []string, data string) Object {
		object := parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, `+data+`}`)
		object.noteSecrets(secrets)
		return object
	}
	before := config([]string{"old-MARK", "gone-MARK"},
		`data: {conf: "port 1\nword old-MARK\n", extra: gone-MARK, apiKey: clear-MARK}, env: [{name: A, value: old-MARK}, {name: B, value: b}]`)
	after := config([]string{"new-MARK"}, `data: {conf: "port 1\nword new-MARK\n"}, env: [{name: A, value: new-MARK}, {name: B, value: c}]`)
	viewer := NewViewer([]string{"new-MARK"})
	// The API server's answer keeps what another manager owns.
	for _, diff := range []string{viewer.Diff(before, after), viewer.diff(nil, before, after)} {
		if strings.Contains(diff, "MARK") || !strings.Contains(diff, "    port 1\n") || !strings.Contains(diff, "    word ********\n") {
			t.Errorf("the diff is:\n%s", diff)
		}
	}
	if diff := viewer.Diff(before, after); !strings.Contains(diff, "+    value: c\n") {
		t.Errorf("a plain value beside a secret one is hidden:\n%s", diff)
	}
	if diff := viewer.Diff(after, after); diff != "" {
		t.Errorf("an object differs from itself:\n%s", diff)
	}
}

func TestBcrypt(t *testing.T) {
	hash := Bcrypt("pässword", "one")
	if err := bcrypt.CompareHashAndPassword([]byte(hash), []byte("pässword")); err != nil || hash != Bcrypt("pässword", "one") {
		t.Errorf("%s: %v", hash, err)
	}
}

func TestALedgerOfFormatOneOpensWhole(t *testing.T) {
	text, _ := os.ReadFile("testdata/ledger-format-1.json")
	ledger, err := ParseLedger(string(text))
	want := map[string]Entry{"web": {File: "drover-web.yaml", Checksum: "5f70bf18", Objects: []Ref{
		{APIVersion: "v1", Kind: "Namespace", Name: "web"}, {APIVersion: "apps/v1", Kind: "Deployment", Namespace: "web", Name: "front"},
	}}}
	if err != nil || !reflect.DeepEqual(ledger.Addons, want) {
		t.Errorf("%+v, %v", ledger, err)
	}
}

func TestALedgerOfAnotherFormatIsRefused(t *testing.T) {
	if _, err := ParseLedger(Ledger{}.Marshal()); err != nil {
		t.Error(err)
	}
	for text, want := range map[string]string{`{"version": 2}`: "has format 2", `{`: "is damaged"} {
		if _, err := ParseLedger(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestPendingAndSynced(t *testing.T) {
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {generation: 2}, spec: {replicas: 2}, status: "
	for text, pending := range map[string]bool{
		deployment + "{observedGeneration: 2, replicas: 2, updatedReplicas: " +
			"2, availableReplicas: 2}}": false,
		deployment + "{observedGeneration: 1, replicas: 2, updatedReplicas: " +
			"2, availableReplicas: 2}}": true,
		deployment + "{observedGeneration: 2, replicas: 4, updatedReplicas: " +
			"2, availableReplicas: 2}}": true,
		"{apiVersion: apps/v1, kind: DaemonSet, status: {desiredNumberScheduled: 2, updatedNumberScheduled: " +
			"1, numberAvailable: 2}}": true,
		"{apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 1, updateStrategy: {type: OnDelete}}, status: " +
			"{readyReplicas: 1}}": false,
		"{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, status: {conditions: [{type: " +
			"Established, status: 'False'}]}}": true,
	} {
		if err := live(t, text).Pending(); (err != nil) != pending {
			t.Errorf("%s: %v", text, err)
		}
	}
	const flux = "{kind: Kustomization, metadata: {generation: 2}, status: {lastAppliedRevision: abc, "
	for text, want := range map[string]string{
		flux + "observedGeneration: 2, conditions: [{type: Ready, status: 'True'}]}}": "abc",
		flux + "observedGeneration: 1, conditions: [{type: Ready, status: " +
			"'True'}]}}": "Flux has not looked at it yet",
		flux + "conditions: [{type: Ready, status: 'False', reason: BuildFailed, message: " +
			"no path}]}}": "BuildFailed: no path",
		"{kind: Application, status: {conditions: [{type: ComparisonError, message: " +
			"denied}]}}": "ComparisonError: denied",
		"{kind: Application, spec: {source: {path: new}}, status: {sync: {status: Synced, comparedTo: {source: " +
			"{path: old}}}}}": "Argo CD has not looked at it yet",
	} {
		got, err := Synced(live(t, text))
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: %s", text, got)
		}
	}
}

func TestTheDocsListTheCatalogue(t *testing.T) {
	page, err := os.ReadFile("../../docs/addons.md")
	if err != nil {
		t.Fatal(err)
	}
	for name, chart := range catalogue {
		if row := "| `" + name + "` | " + chart.Version + " | `" + chart.Namespace + "` |"; !strings.Contains(string(page), row) {
			t.Errorf("docs/addons.md lacks %s", row)
		}
	}
}
