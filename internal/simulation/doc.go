// Package simulation holds only tests. They put a Deployer through crashes,
// faults and rivals on the cluster in memory, and hold each write that it makes
// to the library's promises, by a model that shares no code with the gate.
//
// TestCrash disturbs every write of each operation in turn, TestSabotage shows
// that the model catches a missing guard, and TestSimulation draws whole
// histories from seeds:
//
//	go test ./internal/simulation -run TestSimulation -runs 100000 -timeout 0
//	go test ./internal/simulation -run TestSimulation -seed 42 -v
package simulation
