//go:build !linux

package main

import "log"

func main() { log.Fatal("compare needs Linux, to pin processes and read their CPU time") }
