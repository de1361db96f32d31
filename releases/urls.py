from django.urls import path

from releases import api, views

study_pages = [
    path("releases/", views.release_list, name="releases"),
    path("releases/new/", views.new_release, name="new_release"),
    path("releases/jobs/<int:job>/", views.release_job, name="release_job"),
    path("releases/changes/", views.changes, name="release_changes"),
    path("releases/audits/<int:number>/", views.audit, name="audit"),
    path("releases/<int:version>/", views.release, name="release"),
    path("releases/<int:version>/left-out/", views.left_out, name="release_left_out"),
    path("releases/<int:version>/download/", views.download, name="release_download"),
]
study_api = [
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
    path("audits/<int:number>/auditors/", api.AuditorsApi.as_view()),
]
