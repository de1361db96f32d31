from django.urls import path

from reports import api, views

study_pages = [
    path("report/", views.report, name="report"),
    path("report/items/", views.report_items, name="report_items"),
    path("report/files/<str:name>", views.report_file, name="report_file"),
]
study_api = [
    path("report/", api.ReportApi.as_view()),
    path("report/items/", api.ReportItemsApi.as_view()),
    path("report/files/<str:name>", api.ReportFileApi.as_view()),
]
