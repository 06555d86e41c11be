// A module of its own keeps apidiff out of the requirements of those who import fleetfold.
module github.com/fleetfold/fleetfold/internal/dev/api

go 1.26.0

require (
	golang.org/x/exp v0.0.0-20261211212107-2c960c75c82f
	golang.org/x/tools v0.54.0
)

require (
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
)

require github.com/klauspost/compress v1.20.4
