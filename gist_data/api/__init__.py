"""What the commands and the Python API do, without parsing or printing. `gist_data` exports the public names.

Nothing is imported here, so that a command loads only the module that it needs.
"""
