from django.urls import path

from adjudicate import api, views

study_pages = [
    path("disputes/", views.dispute_list, name="disputes"),
    path("disputes/<int:number>/", views.dispute, name="dispute"),
]
study_api = [
    path("disputes/", api.DisputesApi.as_view()),
    path("disputes/stale/", api.StaleRulingsApi.as_view()),
    path("disputes/<int:number>/", api.CaseApi.as_view()),
]
