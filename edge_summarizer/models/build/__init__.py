"""Exports and optimises a backbone. It needs torch and onnx, so it runs in a child process."""
