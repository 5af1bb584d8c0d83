"""The ONNX export. It needs the extra `onnx`, so it is imported only on request."""
