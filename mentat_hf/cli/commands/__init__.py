"""One module for each command: `configure` adds its flags, and `main` passes them on and prints what comes back.

They are all imported for --help, so they import what is heavy inside `main`.
"""
