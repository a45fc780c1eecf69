from django.contrib.admin.apps import SimpleAdminConfig


class AdminConfig(SimpleAdminConfig):
    """Installs our admin site. The pages are loaded with the URLs, so that workers and commands do not pay for them."""

    default_site = "automator.site.admin_site.AutomatorSite"
