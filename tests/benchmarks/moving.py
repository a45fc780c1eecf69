"""Whether the move action stays linear: the CPU time per file for many files, over that for few.

Run: python -m tests.benchmarks.moving
"""

import os
import time

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from django.core.management import call_command  # noqa: E402

from processes.pipeline.actions import transfers  # noqa: E402
from tests.support.site import Site  # noqa: E402


def seconds_per_file(site, count):
    for number in range(count):
        site.write(f"inbox/{number}.csv", "id\n1\n")
    transfer, spent = transfers.transfer, []

    def timed(step):
        start = time.process_time()
        transfer(step)
        spent.append(time.process_time() - start)

    transfers.transfer = timed
    site.run()
    transfers.transfer = transfer
    assert site.names("inbox") == []
    return spent[0] / count


def main():
    call_command("migrate", verbosity=0)
    site = Site()
    site.define(after="[{move: input, to: 'archive/&[run]'}]")
    few, many = seconds_per_file(site, 1_000), seconds_per_file(site, 10_000)
    print(f"1,000 files: {few * 1000:.2f} ms each. 10,000 files: {many * 1000:.2f} ms each. Ratio: {many / few:.2f}")


if __name__ == "__main__":
    main()
