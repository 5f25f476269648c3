package addon

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-rke2/drover/internal/pick"
)

// solverLabel marks the Ingresses that cert-manager makes for a challenge. Refusing those would stop every renewal.
const solverLabel = "acme.cert-manager.io/http01-solver"

// IngressPolicy is what every Ingress must have.
type IngressPolicy struct {
	RequireClass bool
	// Annotations must be there, and have the value unless that is empty.
	Annotations map[string]string
}

// rule is one demand, as a test here and as CEL in the cluster.
type rule struct {
	message, expression string
	holds               func(Object) bool
}

func (p IngressPolicy) rules() []rule {
	var rules []rule
	if p.RequireClass {
		rules = append(rules, rule{
			"spec.ingressClassName must be set", "has(object.spec.ingressClassName) && object.spec.ingressClassName != ''",
			func(o Object) bool { return o.Text("spec", "ingressClassName") != "" },
		})
	}
	for _, key := range slices.Sorted(maps.Keys(p.Annotations)) {
		value := p.Annotations[key]
		demand, test := "set", "!= ''"
		if value != "" {
			demand, test = strconv.Quote(value), "== "+strconv.Quote(value)
		}
		rules = append(rules, rule{
			fmt.Sprintf("the annotation %s must be %s", key, demand),
			fmt.Sprintf("has(object.metadata.annotations) && %[1]q in object.metadata.annotations && object.metadata.annotations[%[1]q] %s",
				key, test),
			func(o Object) bool { return o.Annotation(key) != "" && (value == "" || o.Annotation(key) == value) },
		})
	}
	return rules
}

// Check says how an object offends against the policy.
func (p IngressPolicy) Check(o Object) error {
	if !o.Ref().Is(KindIngress) {
		return nil
	}
	var broken []string
	for _, r := range p.rules() {
		if !r.holds(o) {
			broken = append(broken, r.message)
		}
	}
	if broken == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", o.Ref(), strings.Join(broken, "; "))
}

const policyName = "drover-ingress-policy"

// spec is the part that Kubernetes' policy and Kyverno's have in common.
func (p IngressPolicy) spec() map[string]any {
	validations := pick.Map(p.rules(), func(r rule) any { return map[string]any{"expression": r.expression, "message": r.message} })
	return map[string]any{
		"failurePolicy": "Fail", "validations": validations,
		"matchConstraints": map[string]any{
			"objectSelector": map[string]any{"matchExpressions": []any{map[string]any{"key": solverLabel, "operator": "DoesNotExist"}}},
			"resourceRules": []any{map[string]any{
				"apiGroups": []string{KindIngress.Group}, "apiVersions": []string{"v1"}, "resources": []string{"ingresses"},
				"operations": []string{"CREATE", "UPDATE"},
			}},
		},
		// An older Ingress must still be able to lose its finalizers.
		"matchConditions": []any{map[string]any{"name": "not-being-deleted", "expression": "!has(object.metadata.deletionTimestamp)"}},
	}
}

func policyObject(apiVersion, kind string, spec map[string]any) map[string]any {
	return map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": policyName}, "spec": spec}
}

// AdmissionPolicy has the API server itself enforce the policy.
func (p IngressPolicy) AdmissionPolicy() ([]Object, error) {
	const api = "admissionregistration.k8s.io/v1"
	return NewObjects(policyObject(api, "ValidatingAdmissionPolicy", p.spec()),
		policyObject(api, "ValidatingAdmissionPolicyBinding", map[string]any{"policyName": policyName, "validationActions": []string{"Deny"}}))
}

func (p IngressPolicy) KyvernoPolicy() ([]Object, error) {
	spec := p.spec()
	spec["validationActions"] = []string{"Deny"}
	return NewObjects(policyObject("policies.kyverno.io/v1", "ValidatingPolicy", spec))
}
