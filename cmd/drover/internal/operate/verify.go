package operate

import (
	"context"
	"time"

	"github.com/drover-rke2/drover/tasks/verify"
)

// Verify adds to the report what real traffic shows of the cluster.
func (d Drill) Verify(ctx context.Context) error {
	if _, err := d.surveyLive(ctx, d.reachUsable(ctx, d.Cluster.Nodes)); err != nil {
		return err
	}
	return d.end(ctx, d.verify())
}

// verifyRestored first lets the CNI and the DNS come back, which a restore does not wait for.
func (d Drill) verifyRestored(ctx context.Context) error {
	if err := d.lookAgain(ctx); err != nil {
		return err
	}
	if _, err := d.step("the CNI and the DNS are back", verify.PlanWait(d.liveInput())); err != nil {
		return err
	}
	if err := d.lookAgain(ctx); err != nil {
		return err
	}
	return d.verify()
}

func (d Drill) verify() error {
	request := &verify.Request{Now: time.Now()}
	p, err := d.plan(request.Plan, d.liveInput())
	if err != nil {
		return err
	}
	if d.Report.ClusterID, d.Report.Version = p.ClusterID, p.Version.String(); d.Stages.Show != nil {
		return d.Stages.Show(p)
	}
	_, err = d.Stages.run(p)
	d.check(request.Checks...)
	return err
}
