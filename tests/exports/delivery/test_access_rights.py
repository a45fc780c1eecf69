import os
import struct

import pytest

from tests.processes.pipeline.actions.helpers import add_location
from tests.support.remotes import local_place, sftp_place, sftp_server  # noqa: F401

OWNER = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())


def replace_file(site, place, name, change):
    site.write("inbox/a.csv", "id\n1\n")
    add_location(site, place)
    site.define(exports=f"[{{path: {name}, location: there, if_exists: overwrite}}]")
    site.run()
    target = place.folder / name
    change(target)
    before = target.read_bytes()
    site.write("inbox/a.csv", "id\n2\n")
    assert site.run().state == "succeeded" and target.read_bytes() != before
    return target


@pytest.mark.parametrize(
    ("kind", "name"),
    [*(("local", f"a.{end}") for end in ("csv", "xlsx", "dbf", "accdb", "parquet")), ("sftp", "a.csv")],
)
def test_a_replaced_file_keeps_its_owner_and_its_mode(site, request, kind, name):
    place = request.getfixturevalue(f"{kind}_place")
    found = replace_file(site, place, name, lambda file: (os.chown(file, *OWNER), file.chmod(0o440))).stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (*OWNER, 0o440)


def test_a_replaced_file_keeps_its_access_list(site, local_place):  # noqa: F811
    # The owner, the user 4321, the group, the mask and the others, each with its rights.
    entries = [(1, 6, -1), (2, 4, 4321), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    target = replace_file(site, local_place, "a.csv", lambda file: os.setxattr(file, "system.posix_acl_access", rights))
    assert os.getxattr(target, "system.posix_acl_access") == rights
