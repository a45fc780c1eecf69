"""A node's lease, which covers all that it has claimed."""

import os
import socket
import time

from django.conf import settings
from django.db.models.functions import Now

from exports.common.posix import process_namespace
from processes.models import Node

RENEWALS_PER_LEASE = 6


def this_machine() -> str:
    return f"{socket.gethostname()} {process_namespace()}"


class Lease:
    """This process's row among the nodes."""

    def __init__(self, role: Node.Role, **fields: object) -> None:
        self.fields = {
            "role": role,
            "host": socket.gethostname(),
            "machine": this_machine(),
            "pid": os.getpid(),
        } | fields
        self.register()

    def register(self) -> None:
        self.node_id: int = Node.objects.create(lease_until=Now() + settings.LEASE, **self.fields).pk
        self.renewed_at = time.monotonic()

    @property
    def age(self) -> float:
        """The share of the lease that has passed since it was renewed. At 1 it has run out."""
        return (time.monotonic() - self.renewed_at) / settings.LEASE.total_seconds()

    @property
    def is_due(self) -> bool:
        return self.age * RENEWALS_PER_LEASE >= 1

    def renew(self, **fields: object) -> bool:
        """Extends the lease. False if others have given this node up, and with it all that it had claimed."""
        self.fields |= fields
        self.renewed_at, previous = time.monotonic(), self.renewed_at
        try:
            return bool(Node.objects.filter(pk=self.node_id).update(lease_until=Now() + settings.LEASE, **fields))
        except BaseException:
            self.renewed_at = previous
            raise

    def end(self) -> None:
        Node.objects.filter(pk=self.node_id).delete()
