// Package simulation holds only tests. They put a Deployer through crashes, faults
// and rivals on the cluster in memory, and check each of its writes against the
// library's promises, with a model that shares no code with the gate.
//
// TestCrash disturbs every write of each operation in turn. TestSimulation draws
// whole histories from seeds, and TestParallelWorkers does so with several
// requests in flight. TestSabotage shows that the model catches each fault that
// is put in on purpose.
//
//	go test ./internal/simulation -run TestSimulation -runs 10000 -timeout 0
//	go test ./internal/simulation -run TestSimulation -seed 42 -v
package simulation
