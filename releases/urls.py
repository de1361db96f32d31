from django.urls import include, path

from releases import api, views

pages = [
    path("", views.release_list, name="releases"),
    path("new/", views.new_release, name="new_release"),
    path("jobs/<int:job>/", views.release_job, name="release_job"),
    path("changes/", views.changes, name="release_changes"),
    path("audits/<int:number>/", views.audit, name="audit"),
    path("<int:version>/", views.release, name="release"),
    path("<int:version>/left-out/", views.left_out, name="release_left_out"),
    path("<int:version>/download/", views.download, name="release_download"),
]
calls = [
    path("releases/", api.ReleasesApi.as_view()),
    path("releases/previews/", api.PreviewsApi.as_view()),
    path("releases/jobs/<int:job>/", api.JobApi.as_view()),
    path("releases/jobs/<int:job>/left-out/", api.PreviewLeftOutApi.as_view()),
    path("releases/<int:version>/", api.ReleaseApi.as_view()),
    path("releases/<int:version>/download/", api.DownloadApi.as_view()),
    path("releases/<int:version>/left-out/", api.LeftOutApi.as_view()),
    path("releases/<int:version>/changes/<int:since>/", api.ChangesApi.as_view()),
    path("releases/<int:version>/audit-size/", api.AuditSizeApi.as_view()),
    path("audits/", api.AuditsApi.as_view()),
    path("audits/<int:number>/", api.AuditApi.as_view()),
    path("audits/<int:number>/attach/", api.AttachApi.as_view()),
    path("audits/<int:number>/abandon/", api.AbandonApi.as_view()),
]
urlpatterns = [
    path("studies/<slug:study>/releases/", include(pages)),
    path("api/v1/studies/<slug:study>/", include(calls)),
]
