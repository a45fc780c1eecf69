"""The store of a prefix in a bucket of Amazon S3, or of a service that speaks its protocol."""

import contextlib
import functools
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.client import BaseClient
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from s3transfer.exceptions import RetriesExceededError, S3CopyFailedError

from exports.common.errors import ServerAwayError, SettingError, UnavailableError
from exports.locations.contract import Address, FileInfo
from exports.locations.paths import clean_path
from exports.locations.remote import RemoteStore, is_addressable

FAILURES = (OSError, BotoCoreError, ClientError, Boto3Error, RetriesExceededError, S3CopyFailedError)


class S3Store(RemoteStore):
    """An open prefix. S3 cannot rename, so a rename is a copy and then a delete."""

    files_can_grow = False

    def __init__(self, address: Address, bucket: str, folder: str, timeout: float) -> None:
        if bool(address.setting("access_key")) != bool(address.password):
            raise SettingError(f"The location {address.name!r} needs both an access key and a secret key, or neither.")
        self.address = address
        self.timeout = timeout
        self.bucket = bucket
        self.prefix = "".join(f"{step}/" for step in folder.split("/") if step)

    @functools.cached_property
    def client(self) -> BaseClient:
        endpoint = self.address.setting("endpoint")
        config = Config(
            connect_timeout=self.timeout,
            read_timeout=self.timeout,
            # The job is tried again, without holding a worker while it waits.
            retries={"mode": "standard", "total_max_attempts": 2},
            # The mode `auto`, which a configuration file may set, asks the instance metadata service.
            defaults_mode="legacy",
            s3={"addressing_style": "path" if endpoint else "auto"},
            # Services other than Amazon's often refuse the newer checksums.
            request_checksum_calculation="when_required" if endpoint else "when_supported",
        )
        session = boto3.Session(self.address.setting("access_key") or None, self.address.password or None)
        region = self.address.setting("region") or session.region_name or "us-east-1"
        try:
            return session.client("s3", region, endpoint_url=endpoint or None, config=config)
        except ValueError:
            raise SettingError(
                f"The endpoint or region of the location {self.address.name!r} is not valid. "
                "Write them like https://storage.example.com and eu-west-1."
            ) from None

    def close(self) -> None:
        if client := self.__dict__.pop("client", None):
            client.close()

    def check(self) -> None:
        with self._translating_errors("list the root"):
            self.client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix, MaxKeys=1)

    def scan(self, wants_file: Callable[[str], bool], wants_folder: Callable[[str], bool]) -> Iterator[FileInfo]:
        prefixes = [self.prefix]
        while prefixes:
            for page in self._pages(prefixes.pop()):
                for entry in page.get("CommonPrefixes", ()):
                    folder = entry["Prefix"][len(self.prefix) : -1]
                    if is_addressable(folder) and wants_folder(folder):
                        prefixes.append(entry["Prefix"])
                for entry in page.get("Contents", ()):
                    path = entry["Key"][len(self.prefix) :]
                    if is_addressable(path) and wants_file(path):
                        yield _info(path, entry["Size"], entry["LastModified"], entry["ETag"])

    def stat(self, path: str) -> FileInfo | None:
        with self._translating_errors(f"look at {path}"):
            try:
                found = self.client.head_object(**self._object(path))
            except ClientError as error:
                # A missing bucket gives a 404 too. Keys that may list only a prefix get a 403 for a missing file.
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                if status not in (403, 404) or (self._is_listed(path) and status == 403):
                    raise
                return None
        return _info(path, found["ContentLength"], found["LastModified"], found["ETag"])

    def rename(self, path: str, to: str) -> None:
        source, target = self._object(path), self._object(to)
        if source != target:
            with self._translating_errors(f"rename {path} to {to}"):
                self.client.copy(source, self.bucket, target["Key"])
                self.client.delete_object(**source)

    def delete(self, path: str) -> None:
        with self._translating_errors(f"delete {path}"):
            self.client.delete_object(**self._object(path))

    def _download(self, path: str, to: Path) -> None:
        # One request, so that the copy is of one version even if the object is replaced meanwhile.
        with self._translating_errors(f"read {path}"), to.open("wb") as copy:
            body = self.client.get_object(**self._object(path))["Body"]
            with contextlib.closing(body):
                shutil.copyfileobj(body, copy, 1024 * 1024)

    def _upload(self, source: Path, path: str, like: str) -> None:
        with self._translating_errors(f"write {path}"):
            self.client.upload_file(str(source), **self._object(path))

    def _is_listed(self, path: str) -> bool:
        """Whether a listing has the object. It would be the first of those whose keys start with its own."""
        key = self._object(path)["Key"]
        first = self.client.list_objects_v2(Bucket=self.bucket, Prefix=key, MaxKeys=1).get("Contents", ())
        return any(entry["Key"] == key for entry in first)

    def _pages(self, prefix: str) -> Iterator[dict[str, Any]]:
        with self._translating_errors(f"list {prefix or 'the root'}"):
            paginator = self.client.get_paginator("list_objects_v2")
            yield from paginator.paginate(Bucket=self.bucket, Prefix=prefix, Delimiter="/")

    def _object(self, path: str) -> dict[str, str]:
        return {"Bucket": self.bucket, "Key": self.prefix + clean_path(path)}

    @contextlib.contextmanager
    def _translating_errors(self, action: str) -> Iterator[None]:
        """Turns boto3's errors into ours, which name the action and say whether a retry could help."""
        try:
            yield
        except FAILURES as error:
            where = f"the bucket {self.bucket} (location {self.address.name!r})"
            kind = ServerAwayError if _is_transient(error) else UnavailableError
            raise kind(f"Cannot {action} in {where}: {str(error).rstrip('.')}.") from None


def _is_transient(error: Exception) -> bool:
    """Whether a retry could help. It cannot with wrong keys, or a missing bucket or file.

    An upload wraps the server's answer in an error of its own, so the cause is looked at too.
    """
    for cause in (error, error.__context__):
        if isinstance(cause, ClientError):
            status = cause.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            return status >= 500 or status in (408, 429) or cause.response["Error"].get("Code") == "RequestTimeout"
    return not isinstance(error, NoCredentialsError)


def _info(path: str, size: int, modified: datetime, etag: str) -> FileInfo:
    # A listing may give milliseconds where a look at one object gives seconds.
    return FileInfo(path, size, int(modified.timestamp()) * 1_000_000_000, tag=etag.strip('"'))
