"""The gRPC gateway and the four services behind it, each a thin layer over the library."""

import suturescope as _  # noqa: F401 (it switches off telemetry before Ray or ONNX Runtime can load)
