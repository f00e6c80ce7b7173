"""Imported first by a script that is run as a file, so that it finds the package it is part of."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
