"""A notice is worded for its reader, and users' text in it stays text."""

import pickle

from pmca_sdp.problem.notices import Notice, Option, for_a_screen
from pmca_sdp.problem.plain import plain


def test_an_option_is_worded_for_python_and_for_a_screen():
    option = Option("drop_outside", True)
    notice = Notice("outside", "{run}: {option} withdraws it", run="{run} --a", option=option)
    assert notice == "{run} --a: --drop-outside (`drop_outside=True`) withdraws it"
    screen = ["{run} --a: --drop-outside withdraws it", "plain"]
    assert for_a_screen([notice, "plain"]) == plain([notice, "plain"]) == screen
    copy = pickle.loads(pickle.dumps(notice))
    assert (copy, copy.code, copy.values) == (notice, "outside", notice.values)
