"""A worker starts here, as a new process: a forked one hangs once its parent has used a native thread pool."""

import sys

import django

from exports.common.posix import die_with_parent, offer_to_oom_killer

die_with_parent()
offer_to_oom_killer()
django.setup()

from processes.nodes.worker import work  # noqa: E402

work(sys.argv[1])
