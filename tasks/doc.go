// Package tasks holds the planners, one package for each family of operations. Its own tests put whole plans, and the rules
// that span operations, to a staged cluster.
package tasks
