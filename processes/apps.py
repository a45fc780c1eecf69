from django.apps import AppConfig
from django.db.models.signals import post_migrate


class ProcessesConfig(AppConfig):
    name = "processes"

    def ready(self) -> None:
        from processes.definitions.defaults import create_defaults

        post_migrate.connect(create_defaults, sender=self)
