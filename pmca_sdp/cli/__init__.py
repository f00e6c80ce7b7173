"""The command line: parse, call, print.

`pmca --help` imports every module here, so each imports NumPy, Rich and the rest of the library
inside its functions. Help texts are ASCII, because they must print on any terminal.
"""
