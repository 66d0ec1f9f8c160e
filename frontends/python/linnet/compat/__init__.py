"""Stand-ins for programs that cannot be edited. With this folder on PYTHONPATH, `tflite_runtime.interpreter` and
`ai_edge_litert.interpreter` are Linnet; `python -m linnet.compat` puts it there."""
