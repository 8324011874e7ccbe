"""Every route."""

from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from orchestrator import health
from orchestrator.api import urls as api

urlpatterns = [
    *api.urlpatterns,
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("", include("orchestrator.flowable.urls")),
    path("admin/", admin.site.urls),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]
