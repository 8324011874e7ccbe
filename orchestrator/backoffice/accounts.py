"""Logins and the ready-made groups."""

import re
from collections.abc import Collection

from django.contrib.auth.models import Group, Permission, User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from orchestrator.backoffice.models import Access, Right

GROUPS = {
    "viewer": [Right.READ],
    "staff": [Right.READ, Right.ACT],
    "operator": [Right.READ, Right.OPERATE],
    "flow author": [Right.READ, Right.DEPLOY],
}


def rights() -> QuerySet[Permission]:
    return Permission.objects.filter(content_type__app_label="backoffice").order_by("id")


def make_groups(**_: object) -> None:
    """A group that exists keeps whatever a superuser has made of it."""
    if not rights().exists():
        return  # The back office's tables have not been migrated yet.
    for name, given in GROUPS.items():
        group, new = Group.objects.get_or_create(name=name)
        if new:
            group.permissions.set(rights().filter(codename__in=given))


@transaction.atomic
def add_user(
    name: str, *, groups: Collection[str], scopes: Collection[str], roles: Collection[str] = (), password: str
) -> User:
    """Raises `ValidationError`."""
    user = User(username=name, is_staff=True)
    user.set_password(password)
    user.full_clean()
    validate_password(password, user)
    user.save()
    user.groups.set(map(_group, groups))
    access = Access(user=user, scopes=", ".join(scopes), roles=", ".join(roles))
    access.full_clean()
    access.save()
    return user


def _group(name: str) -> Group:
    groups = list(Group.objects.order_by("name"))
    spelt = [group for group in groups if group.name == name] or [
        group for group in groups if _plain(group.name) in (_plain(name), "flow" + _plain(name))
    ]
    if not spelt:
        raise ValidationError(f"There is no group {name}. There are: {', '.join(map(str, groups))}.")
    return spelt[0]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold()).removesuffix("s")
