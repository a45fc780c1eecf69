from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

# These register the pages. Django's search of every app would also bring django-q2's.
import automator.admin  # noqa: F401
import processes.admin  # noqa: F401
from automator.api import urls as api_urls
from automator.health import healthz
from automator.metrics import metrics
from automator.site import errors

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index"), name="home"),
    path("healthz", healthz, name="healthz"),
    path("metrics", metrics, name="metrics"),
    path("api/", include(api_urls)),
    path("admin/", admin.site.urls),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
