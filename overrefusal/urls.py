from django.urls import path

from overrefusal import api
from overrefusal.drafting import api as drafting_api
from overrefusal.drafting import views as drafting
from overrefusal.views import asking, hard, scoreboard

study_pages = [
    path("over-refusal/", scoreboard.scoreboard, name="overrefusal"),
    path("over-refusal/files/<str:name>", scoreboard.scoreboard_file, name="scoreboard_file"),
    path("over-refusal/unanswered/", scoreboard.unanswered, name="unanswered"),
    path("over-refusal/ask/", asking.ask, name="ask"),
    path("over-refusal/hard-subset/", hard.hard_subset, name="hard-subset"),
    path("over-refusal/draft/", drafting.drafting, name="drafting"),
    path("over-refusal/draft/<int:job>/", drafting.draft, name="draft"),
    path("over-refusal/draft/<int:job>/files/<str:name>", drafting.draft_file, name="draft_file"),
    path("over-refusal/draft/<int:job>/steps/", drafting.draft_steps, name="draft_steps"),
]
study_api = [
    path("scoreboard/", api.ScoreboardApi.as_view()),
    path("scoreboard/files/<str:name>", api.ScoreboardFileApi.as_view()),
    path("unanswered/", api.UnansweredApi.as_view()),
    path("ask/", api.AskApi.as_view()),
    path("hard-subset/", api.HardSubsetApi.as_view()),
    path("drafts/", drafting_api.DraftsApi.as_view()),
    path("drafts/<int:job>/", drafting_api.FunnelApi.as_view()),
    path("drafts/<int:job>/files/<str:name>", drafting_api.FunnelFileApi.as_view()),
    path("drafts/<int:job>/steps/", drafting_api.StepsApi.as_view()),
    path("drafts/<int:job>/whole-run/", drafting_api.WholeRunApi.as_view()),
    path("drafts/<int:job>/wind-up/", drafting_api.WindUpApi.as_view()),
]
