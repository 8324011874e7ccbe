"""Every route."""

from django.urls import include, path
from django.views.generic import RedirectView

from orchestrator import health, metrics
from orchestrator.api import urls as api
from orchestrator.backoffice.site import site

urlpatterns = [
    *api.urlpatterns,
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics.metrics),
    path("", include("orchestrator.flowable.urls")),
    path("admin/", site.urls),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]
