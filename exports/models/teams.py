"""Teams, and who is in them. They are in this app since locations, connections, keys and secrets belong to them."""

from django.conf import settings
from django.db import models


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class MemberManager(models.Manager["Member"]):
    def get_queryset(self) -> models.QuerySet["Member"]:
        return super().get_queryset().select_related("team").order_by("team__name")


class Member(models.Model):
    """One user's role in one team."""

    class Role(models.TextChoices):
        """Each is the key that lists such members in a team's definition."""

        VIEWER = "viewers"
        OPERATOR = "operators"
        DESIGNER = "designers"

    team = models.ForeignKey(Team, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships", db_index=False)
    role = models.CharField(max_length=10, choices=Role)

    objects = MemberManager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "team"], name="one_role_per_team")]

    def __str__(self) -> str:
        return f"{self.get_role_display()} in {self.team}"


class Owned(models.Model):
    """A definition that may belong to a team."""

    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="+")

    class Meta:
        abstract = True
