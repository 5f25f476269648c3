// Command kubelet is the stand-in kubelet, built for the lab's image store.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/drover-rke2/drover/e2e/standin/kubelet"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := kubelet.Run(ctx, os.Getenv("LAB_KUBELET_VERSION"), os.Args[1:])
	stop()
	if err != nil {
		log.Fatalf(`"command failed" err=%q`, err)
	}
}
