from exports.models.delivery import Delivery, DeliveryState
from exports.models.fields import DataField, StructField
from exports.models.places import Connection, Location

__all__ = ["Connection", "DataField", "Delivery", "DeliveryState", "Location", "StructField"]
