// Command kubelet is the stand-in kubelet, built for the lab's image store.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/drover-rke2/drover/e2e/standin/kubelet"
)

func main() {
	klog.CopyStandardLogTo("INFO")
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := kubelet.Run(ctx, os.Getenv("LAB_KUBELET_VERSION"), os.Args[1:])
	stop()
	if err != nil {
		klog.ErrorS(err, "command failed")
		os.Exit(1)
	}
}
