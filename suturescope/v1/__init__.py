"""The gRPC contract as Python, generated from `protos/` by `make stubs`."""
