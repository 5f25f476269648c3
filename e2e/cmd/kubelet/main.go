package main

import "log"

func main() { log.Fatal("this build of the lab has no kubelet") }
