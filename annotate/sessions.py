"""Django's sessions and password sign-in, with quick forms of the two queries of every request.

Each stored session names `Backend` by this path, so moving it would sign everyone out.
"""

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from common.sql import select

BACKEND = "annotate.sessions.Backend"


class SessionStore(db.SessionStore):
    def _get_session_from_db(self) -> Session | None:
        key = self.session_key or ""
        for session in select(Session, "session_key = %s", key) if key.isalnum() else []:
            if session.expire_date > timezone.now():
                return session
        self._session_key = None
        return None


class Backend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        return next(iter(select(User, "id = %s AND is_active", user_id)), None)
