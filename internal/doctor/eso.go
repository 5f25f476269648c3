package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/words"
)

// esoCase is one ExternalSecret whose Secret is missing, empty or stale, with what has been said about it.
type esoCase struct {
	*exam
	es          *ExternalSecret
	symptom     string
	controllers []*Workload
	stores      []*Store
	// said is the last error about it: from its events or else the controller's log, since its condition names only the stage that failed.
	said string
	// record is the evidence that every finding about it begins with.
	record []string
}

func (e *exam) checkExternalSecrets() {
	if len(e.Objects.ExternalSecrets) == 0 {
		return
	}
	down := e.checkESOControllers()
	for _, es := range e.Objects.ExternalSecrets {
		c := e.newCase(es)
		if c.symptom == "" {
			c.checkUsers()
			continue
		}
		var cause *Finding
		for _, narrow := range []func() *Finding{
			c.checkWatched, c.checkStoreRefs, c.checkTarget, c.checkRemoteRefs, c.checkRoles, c.checkDenial, c.checkRights,
			c.checkRoute, c.checkStoreStatus,
		} {
			if cause = narrow(); cause != nil {
				break
			}
		}
		// A controller that is down does not excuse a fault that will still be there once it is back.
		stopped := down[nil]
		if !slices.ContainsFunc(c.controllers, func(w *Workload) bool { return w.Serving }) && len(c.controllers) > 0 {
			stopped = down[c.controllers[0]]
		}
		if cause = cmp.Or(cause, stopped); cause == nil {
			cause = c.lastResort()
		}
		if e.missingSecrets[es.target()] = cause; cause.Subject != es.subject() {
			cause.explains("%s: %s", es.subject(), c.symptom)
		}
	}
}

// checkESOControllers returns the finding of each controller that is down, and under nil the finding that there is none.
func (e *exam) checkESOControllers() map[*Workload]*Finding {
	down := map[*Workload]*Finding{}
	f := Finding{Code: ESOControllerDown, Subject: "External Secrets", Cause: "its controller does not run, so no Secret is made or refreshed",
		Remedy: "Fix what its Pods report."}
	for _, w := range pick.Where(e.Objects.controllers(), func(w *Workload) bool { return !w.Serving }) {
		f.Subject = w.String()
		if down[w] = e.judgeRollout(w, f, e.cni); down[w] != nil {
			continue
		}
		f := f
		f.Evidence = []string{"none of its " + words.Count(int(w.Wanted), "Pod") + " is ready"}
		f.Next = kubectl(w.Namespace, "describe", "deployment", w.Name.Name)
		if e.describePods(&f, w.Pods); w.Wanted == 0 {
			f.Evidence, f.Remedy = []string{"it is scaled to zero"}, "Scale it up."
			f.Next = kubectl(w.Namespace, "scale", "deployment", w.Name.Name, "--replicas=1")
		}
		down[w] = e.add(f)
	}
	if len(e.Objects.controllers()) == 0 {
		if down[nil] = e.brokenCharts["external-secrets"]; down[nil] == nil {
			count := words.Count(len(e.Objects.ExternalSecrets), "ExternalSecret")
			f.Evidence = []string{"the cluster has " + count + ", and no Deployment of external-secrets"}
			f.Remedy = "Install it, as an entry of rke2_addons."
			f.Next = kubectl("", "get", "deployments", "--all-namespaces", "-l", "app.kubernetes.io/name=external-secrets")
			down[nil] = e.add(f)
		}
	}
	return down
}

func (e *exam) newCase(es *ExternalSecret) *esoCase {
	c := &esoCase{exam: e, es: es, symptom: e.Objects.symptom(es)}
	if c.symptom == "" {
		return c
	}
	c.controllers, c.stores = e.Objects.controllersOf(es), e.Objects.storesOf(es)
	ready := es.Status.condition("Ready")
	c.record = []string{c.symptom, "status: " + ready.String()}
	// Events outlive the fault, so they count only while the status does not say that it is over.
	if event := e.Objects.lastEvent("ExternalSecret", es.Name); event != nil && (!es.Status.ready() || event.Reason == missingKeyReason) {
		c.said, c.record = event.Message, append(c.record, event.String())
	} else if logged := loggedError(c.controllers, "ExternalSecret", es.Name); logged != "" && !es.Status.ready() {
		c.said, c.record = logged, append(c.record, "controller's log: "+logged)
	} else if es.Status.failing() {
		c.said = ready.Message
	}
	return c
}

// found reports a fault of the ExternalSecret itself.
func (c *esoCase) found(code Code, cause, remedy string, evidence ...string) *Finding {
	return c.add(Finding{
		Code: code, Subject: c.es.subject(), Cause: cause, Evidence: append(slices.Clone(c.record), evidence...), Remedy: remedy,
		Next: kubectl(c.es.Namespace, "edit", "externalsecret", c.es.Name.Name),
	})
}

func (c *esoCase) checkWatched() *Finding {
	all := c.Objects.controllers()
	if len(c.controllers) > 0 || len(all) == 0 {
		return nil
	}
	evidence := pick.Map(all, func(w *Workload) string {
		return fmt.Sprintf("%s has the class %s and watches %s", w, w.Controller.Class, cmp.Or(w.Controller.Namespace, "all namespaces"))
	})
	for _, s := range pick.Where(c.stores, func(s *Store) bool { return s.Class != "" }) {
		evidence = append(evidence, fmt.Sprintf("%s asks for the class %s", s, s.Class))
	}
	f := c.found(ESONotWatched, "no controller works on its namespace and its store's class",
		"Correct the store's spec.controller, or the controller's --namespace and --controller-class.", evidence...)
	f.Next = kubectl(all[0].Namespace, "describe", "deployment", all[0].Name.Name)
	return f
}

func (c *esoCase) checkStoreRefs() *Finding {
	for _, name := range c.es.stores() {
		if c.Objects.store(name) != nil {
			continue
		}
		namesakes := pick.Where(c.Objects.Stores, func(s *Store) bool { return s.Name.Name == name.Name })
		missing := fmt.Sprintf("there is no %s %s", scopedKind("SecretStore", name), name)
		inReach := func(s *Store) bool { return s.Namespace == "" || s.Namespace == c.es.Namespace }
		if usable := pick.First(namesakes, inReach); usable != nil {
			return c.found(ESOStoreWrongKind, fmt.Sprintf("it refers to the %s as a %s", usable, scopedKind("SecretStore", name)),
				"Set the reference's kind to "+usable.kind()+".", missing)
		}
		if len(namesakes) > 0 {
			return c.found(ESOStoreElsewhere, "its store is in another namespace, and a SecretStore serves only its own",
				"Create the store in "+c.es.Namespace+", or use a ClusterSecretStore.", missing, "there is a "+namesakes[0].String())
		}
		usable := pick.Map(pick.Where(c.Objects.Stores, inReach), func(s *Store) string { return s.Name.Name })
		f := c.found(ESOStoreMissing, "its store does not exist", "Create the store, or correct secretStoreRef.", missing,
			didYouMean(name.Name, usable))
		f.Next = kubectl(c.es.Namespace, "get", "secretstores,clustersecretstores")
		return f
	}
	if store := pick.First(c.stores, func(s *Store) bool { return s.Namespace == "" }); store != nil &&
		strings.Contains(c.said, "denied by spec.condition") {
		f := c.found(ESOStoreNotAllowed, "the "+store.String()+" does not admit its namespace",
			"Add "+c.es.Namespace+" to the store's spec.conditions.")
		f.Next = kubectl("", "edit", "clustersecretstore", store.Name.Name)
		return f
	}
	return nil
}

func (c *esoCase) checkTarget() *Finding {
	target := c.es.target()
	switch policy, exists := c.es.Spec.Target.CreationPolicy, c.Objects.secret(target) != nil || c.es.Spec.Target.Manifest != nil; {
	case policy == "None" && (!exists || !c.es.Status.failing()):
		return c.found(ESOCreationPolicy, "with creationPolicy None it writes no Secret", "Set spec.target.creationPolicy to Owner.")
	case policy == "Merge" && !exists:
		return c.found(ESOCreationPolicy, "with creationPolicy Merge it only adds to a Secret that exists",
			"Create the Secret, or set spec.target.creationPolicy to Owner.")
	case strings.Contains(c.said, "owned by another ExternalSecret"):
		return c.found(ESOTargetName, "another ExternalSecret owns the same target", "Give spec.target.name another name, or merge the two.")
	case strings.Contains(c.said, "is immutable"):
		return c.found(ESOTargetName, "its target is immutable, so it cannot be filled again", "Change spec.target.name, or delete the Secret.")
	}
	return nil
}

// checkUsers finds a Secret that is made, but under another name than the one that it is looked for by.
func (c *esoCase) checkUsers() {
	expected := c.es.Name
	if c.Objects.secret(expected) != nil ||
		slices.ContainsFunc(c.Objects.ExternalSecrets, func(es *ExternalSecret) bool { return es.target() == expected }) {
		return
	}
	var users []string
	for _, w := range c.Objects.Workloads {
		if w.Namespace == expected.Namespace && slices.Contains(w.Secrets, expected.Name) {
			users = append(users, w.String())
		}
	}
	for _, ingress := range c.Objects.Ingresses {
		if ingress.Namespace == expected.Namespace && slices.Contains(ingress.TLSSecrets, expected.Name) {
			users = append(users, ingress.subject())
		}
	}
	if len(users) > 0 && c.es.Spec.Target.Manifest == nil {
		c.missingSecrets[expected] = c.found(ESOTargetName, "it writes the Secret "+c.es.target().Name+", but is looked for under its own name",
			"Drop spec.target.name, or have its users name "+c.es.target().Name+".", "there is no Secret "+expected.String(),
			"it is wanted by "+words.List(users))
	}
}

func (c *esoCase) checkRights() *Finding {
	if len(c.controllers) == 0 || c.es.Spec.Target.Manifest != nil ||
		(!slices.Contains(c.Objects.CannotCreateIn, c.es.Namespace) && !cannotWrite.MatchString(c.said)) {
		return nil
	}
	w := c.controllers[0]
	user := "system:serviceaccount:" + w.Namespace + ":" + w.Account
	evidence := slices.Clone(c.record[2:])
	if slices.Contains(c.Objects.CannotCreateIn, c.es.Namespace) {
		evidence = append(evidence, "the API server says that "+user+" may not create Secrets there")
	}
	return c.add(Finding{
		Code: ESOCannotCreate, Subject: "Namespace " + c.es.Namespace,
		Cause: "the controller of External Secrets may not write Secrets there", Evidence: evidence,
		Remedy: "Bind the controller's ClusterRole to its ServiceAccount in that namespace.",
		Next:   kubectl(c.es.Namespace, "auth", "can-i", "create", "secrets", "--as", user),
	})
}

func (c *esoCase) lastResort() *Finding {
	var f *Finding
	switch secret := c.Objects.secret(c.es.target()); {
	case c.es.Status.ready() && secret != nil:
		asked := c.es.asks()
		if len(asked) == 0 {
			asked = []string{"it has neither data nor dataFrom"}
		}
		return c.found(ESOSecretEmpty, "it syncs, but the provider's values are empty, nothing matches, or its template drops them",
			"Check the remote values, and spec.target.template.", asked...)
	case c.es.Status.ready():
		f = c.found(ESONotSynced, "it has synced, but its Secret is gone or was never written", "Have it sync again.", c.es.asks()...)
		f.Next = kubectl(c.es.Namespace, "annotate", "externalsecret", c.es.Name.Name, "--overwrite",
			fmt.Sprintf("external-secrets.io/force-sync=%d", c.Now.Unix()))
	default:
		f = c.found(ESONotSynced, "the controller has not synced it, for an unknown reason", "Read its events, and the controller's log.")
		f.Next = kubectl(c.es.Namespace, "describe", "externalsecret", c.es.Name.Name)
	}
	return f
}
