"""Networks whose code is not ours: a module, a class in a Python file, or a saved program.

Only a name that the caller gives leads here. Nothing that a checkpoint says is ever imported or run.
"""
