from exports.models.delivery import Delivery, DeliveryState
from exports.models.fields import DataField, StructField
from exports.models.keys import Key
from exports.models.places import Connection, Location
from exports.models.secrets import Secret
from exports.models.teams import Member, Owned, Team

__all__ = [
    "Connection",
    "DataField",
    "Delivery",
    "DeliveryState",
    "Key",
    "Location",
    "Member",
    "Owned",
    "Secret",
    "StructField",
    "Team",
]
