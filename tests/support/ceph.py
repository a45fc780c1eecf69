"""Ceph's S3 gateway on loopback, over one monitor and one store in memory. It takes a while to start."""

import contextlib
import json
import socket
import urllib.request
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from time_machine import escape_hatch

from exports.locations import Address
from tests.support.databases import HOST, Server, find_program
from tests.support.remotes import Relay, without_aws_settings
from tests.support.requirements import require

SECRET = "testing"
# The three daemons are one server: all end when the shell is told to, or when one of them fails.
START = """
trap 'kill -9 $daemons' EXIT; trap exit TERM; set -e
export CEPH_CONF=$PWD/ceph.conf
ceph-mon -f -i a & daemons=$!
ceph osd create
ceph-osd -i 0 --mkfs
ceph-osd -f -i 0 & daemons="$daemons $!"
for user in owner clerk; do
    radosgw-admin user create --uid $user --display-name $user --access-key $user --secret $0 >/dev/null
done
radosgw -f & daemons="$daemons $!"
wait -n
"""


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def true_time():
    return (escape_hatch.datetime.datetime if escape_hatch.is_travelling() else datetime).now(UTC)


class CephServer(Server):
    """The user `owner` makes the buckets, and `clerk` may do only what a bucket's policy says."""

    def initialise(self):
        require(all(map(find_program, ["radosgw", "ceph-mon", "ceph-osd"])), "radosgw, ceph-mon and ceph-osd")
        for name in ("mon", "osd", "rgw"):
            (self.folder / name).mkdir()
            (self.folder / name).chmod(0o777)

    def command(self):
        settings = {
            "fsid": uuid.uuid4(),
            "mon_host": f"[v2:{HOST}:{free_port()}]",
            "public_addr": HOST,
            "cluster_addr": HOST,
            **dict.fromkeys(["auth_cluster_required", "auth_service_required", "auth_client_required"], "none"),
            **dict.fromkeys(["run_dir", "crash_dir"], self.folder),
            **{f"{name}_data": self.folder / name for name in ("mon", "osd", "rgw")},
            "log_file": self.folder / "$name.log",
            "mon_cluster_log_file": self.folder / "cluster.log",
            "ms_mon_client_mode": "crc",
            "mon_data_avail_crit": 0,
            "osd_objectstore": "memstore",
            "osd_crush_chooseleaf_type": 0,
            "osd_pool_default_size": 1,
            "osd_pool_default_pg_num": 1,
            "osd_pool_default_pgp_num": 1,
            "rgw_frontends": f"beast endpoint={HOST}:{self.port} tcp_nodelay=1",
        }
        lines = ["[global]", *(f"{name} = {value}" for name, value in settings.items()), ""]
        (self.folder / "ceph.conf").write_text("\n".join(lines))
        self.run("monmaptool", "--create", "--fsid", str(settings["fsid"]), "--addv", "a", settings["mon_host"], "map")
        self.run("ceph-mon", "-c", "ceph.conf", "-i", "a", "--mkfs", "--monmap", "map")
        return ["bash", "-c", START, SECRET]

    def connect(self):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{HOST}:{self.port}/")


@dataclass
class CephPlace:
    """A prefix that `clerk` has to itself, and no more of the bucket."""

    address: Address
    client: object
    bucket: str
    relay: Relay

    def put(self, path, content=b""):
        self.client.put_object(Bucket=self.bucket, Key=f"root/{path}", Body=content)

    def contents(self):
        listing = self.client.list_objects_v2(Bucket=self.bucket, Prefix="root/")
        keys = (entry["Key"] for entry in listing.get("Contents", ()))
        return {
            key.removeprefix("root/"): self.client.get_object(Bucket=self.bucket, Key=key)["Body"].read()
            for key in keys
        }


@pytest.fixture(scope="session")
def ceph_server():
    with without_aws_settings(), CephServer() as server:
        yield server


@pytest.fixture
def ceph_place(ceph_server, monkeypatch):
    import boto3
    from botocore.config import Config

    # Ceph refuses a request that is signed with a test's own time.
    monkeypatch.setattr("botocore.auth.get_current_datetime", true_time)
    config = Config(s3={"addressing_style": "path"}, request_checksum_calculation="when_required")
    endpoint = f"http://{HOST}:{ceph_server.port}"
    owner, client = (
        boto3.Session(user, SECRET).client("s3", "us-east-1", endpoint_url=endpoint, config=config)
        for user in ("owner", "clerk")
    )
    owner.create_bucket(Bucket=(bucket := uuid.uuid4().hex))
    allow = {"Effect": "Allow", "Principal": {"AWS": ["arn:aws:iam:::user/clerk"]}}
    objects = {
        "Action": ["s3:GetObject", "s3:PutObject", "s3:DeleteObject"],
        "Resource": f"arn:aws:s3:::{bucket}/root/*",
    }
    listing = {"Action": "s3:ListBucket", "Resource": f"arn:aws:s3:::{bucket}"}
    listing["Condition"] = {"StringLike": {"s3:prefix": "root/*"}}
    policy = {"Version": "2012-10-17", "Statement": [allow | objects, allow | listing]}
    owner.put_bucket_policy(Bucket=bucket, Policy=json.dumps(policy))
    owner.close()
    with contextlib.closing(Relay(ceph_server.port)) as relay, contextlib.closing(client):
        settings = {"access_key": "clerk", "endpoint": f"http://{HOST}:{relay.port}"}
        address = Address(name="remote", root=f"s3://{bucket}/root", password=SECRET, settings=settings)
        yield CephPlace(address, client, bucket, relay)
