from django.urls import path

from learning import api
from learning.triage.api import AbandonTriageApi, TriageApi
from learning.views.hold_out import hold_out
from learning.views.improve import improve
from learning.views.triage import triage

study_pages = [
    path("moderators/hold-out/", hold_out, name="hold_out"),
    path("moderators/<int:moderator>/improve/", improve, name="improve"),
    path("rounds/triage/", triage, name="triage"),
]
study_api = [
    path("triage/", TriageApi.as_view()),
    path("triage/<int:number>/abandon/", AbandonTriageApi.as_view()),
    path("hold-out/", api.HoldOutApi.as_view()),
    path("moderators/<int:moderator>/review/", api.ReviewApi.as_view()),
    path("moderators/<int:moderator>/review/items/", api.ReviewItemsApi.as_view()),
    path("moderators/<int:moderator>/revisions/", api.RevisionsApi.as_view()),
    path("moderators/<int:moderator>/suggestions/", api.SuggestionsApi.as_view()),
    path("moderators/<int:moderator>/runs/", api.VersionRunsApi.as_view()),
    path("moderators/<int:moderator>/fit/", api.FitApi.as_view()),
]
