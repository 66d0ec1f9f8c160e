"""Stand-ins for programs that cannot be edited. With this folder on PYTHONPATH, `tflite_runtime` and `ai_edge_litert`
run their models on Linnet; `python -m linnet.compat` puts it there."""
