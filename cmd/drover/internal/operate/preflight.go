package operate

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/go-multierror"

	"github.com/drover-rke2/drover/internal/exit"
	"github.com/drover-rke2/drover/internal/pick"
	"github.com/drover-rke2/drover/internal/preflight"
	"github.com/drover-rke2/drover/internal/rke2"
	"github.com/drover-rke2/drover/internal/spec"
	"github.com/drover-rke2/drover/internal/words"
)

// Preflight follows survey in every command that changes hosts. targets are the nodes that the command may install
// that release on, or join. It refuses those of them that are unfit and not members yet, and warns of any other host.
// A cluster of members is asked nothing more, and so costs no round trip.
func (s *Session) Preflight(ctx context.Context, version rke2.Version, targets []*spec.Node) error {
	return s.preflight(ctx, preflight.Input{Cluster: s.Cluster, State: s.State(), Version: version, Targets: targets})
}

func (s *Session) preflight(ctx context.Context, in preflight.Input) error {
	joining := pick.Where(in.Targets, func(n *spec.Node) bool { return s.reached(n) && !s.shown(n).Membership.Admitted() })
	if slices.ContainsFunc(joining, func(n *spec.Node) bool { return n.Role.Etcd }) {
		// etcd's members connect to the one that joins, so their routes count too.
		joining = pick.Add(joining, pick.Where(s.Cluster.Nodes, func(n *spec.Node) bool { return n.Role.Etcd && s.reached(n) })...)
	}
	report := s.judgeHosts(ctx, in, joining)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, result := range report.At(preflight.Warning) {
		s.Console.Warn(result.String())
	}
	return exit.Refuse(report.Refusal())
}

func (s *Session) judgeHosts(ctx context.Context, in preflight.Input, thoroughly []*spec.Node) preflight.Report {
	if len(thoroughly) > 0 {
		defer s.busy("checking " + words.Count(len(thoroughly), "host"))()
		s.observer.ReadReadiness(ctx, in.Cluster, preflight.Targets(in.Cluster, in.State, thoroughly))
	}
	return preflight.Run(in)
}

// PreflightReport puts every check to every host within the limit, members too, and looks for the release.
func (s *Session) PreflightReport(ctx context.Context) (preflight.Report, error) {
	if err := s.Reach(ctx, s.covered()); err != nil {
		return preflight.Report{}, err
	}
	version := s.View().LiveVersion()
	var releaseErr error
	if version.IsZero() && s.firstReached() != nil {
		version, releaseErr = s.releases().resolve(ctx)
	}
	if err := s.translate(s.observed(version)); err != nil {
		return preflight.Report{}, err
	}
	report := s.judgeHosts(ctx, preflight.Input{Cluster: s.Cluster, State: s.State(), Version: version, Targets: s.Chosen()}, s.Chosen())
	if releaseErr == nil && !version.IsZero() {
		_, releaseErr = s.releases().stock(ctx, version)
	}
	whole := func(check string, err error) {
		report.Results = append(report.Results,
			preflight.Result{Check: check, Level: preflight.Refused, Found: "see below", Problem: err.Error(), Hosts: []string{}})
	}
	if releaseErr != nil {
		whole("release", releaseErr)
	} else if !version.IsZero() {
		report.Results = append(report.Results,
			preflight.Result{Check: "release", Level: preflight.OK, Found: version.String(), Hosts: []string{}})
	}
	// The hosts that did not answer, or are another cluster's, would be reported twice.
	if len(report.At(preflight.Refused))+len(report.At(preflight.Unreachable)) == 0 {
		if refusal, refused := errors.AsType[*multierror.Error](s.View().CheckExistsOrMayBegin()); refused {
			whole("cluster", errors.Join(refusal.Errors...))
		}
	}
	return report, ctx.Err()
}
