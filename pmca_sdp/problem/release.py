"""Which release this code is. The installed metadata may be another's, as it is in a clone."""

VERSION = "0.3.0"
