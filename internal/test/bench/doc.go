// Package bench measures the harness against baselines made from the same jars. Run it with make bench.
package bench
