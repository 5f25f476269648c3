package kube

import "k8s.io/klog/v2"

// client-go logs failures that it also returns. On standard error they would break the live view and pass by the masking.
func init() { klog.SetLogger(klog.Logger{}) }
