"""Users and groups: the stock admin's pages, for superusers only."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, Permission, User
from django.db import models
from django.http import HttpRequest

from orchestrator.backoffice import accounts
from orchestrator.backoffice.models import Access


class ForSuperusers(admin.ModelAdmin[Any]):
    """Whoever edits users can give themselves any scope, so no lesser right allows it."""

    formfield_overrides = {models.ManyToManyField: {"widget": forms.CheckboxSelectMultiple}}

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(getattr(request.user, "is_superuser", False))

    has_view_permission = has_change_permission = has_add_permission

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": str(self.opts.verbose_name_plural).capitalize()})

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        field: Any = super().formfield_for_dbfield(db_field, request, **options)
        if field and isinstance(field.widget, RelatedFieldWidgetWrapper):
            field.widget = field.widget.widget  # Without the pop-up to add another.
        return field


class AccessInline(admin.StackedInline[Access, User]):
    model = Access
    can_delete = False
    min_num = 1


class Users(ForSuperusers, UserAdmin[User]):
    actions = None
    filter_horizontal = list_filter = ()
    list_display = ["username", "group_names", "scopes", "roles", "is_active", "is_superuser"]
    inlines = [AccessInline]
    fieldsets = [
        (None, {"fields": ["username", "password", "first_name", "last_name", "email"]}),
        ("Rights", {"fields": ["is_active", "is_superuser", "groups"]}),
    ]
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "groups")}),)

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[User]:
        return User.objects.select_related("access").prefetch_related("groups")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # The audit and requests name users. Whoever got the name next would own their past.

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True
        super().save_model(request, obj, form, change)

    @admin.display(description="Groups")
    def group_names(self, user: User) -> str:
        return ", ".join(group.name for group in user.groups.all())

    def scopes(self, user: User) -> str:
        return "all" if user.is_superuser else getattr(user, "access", Access()).scopes

    def roles(self, user: User) -> str:
        return getattr(user, "access", Access()).roles


class RightsField(forms.ModelMultipleChoiceField[Permission]):
    def label_from_instance(self, obj: Permission) -> str:
        return obj.name


class GroupForm(forms.ModelForm[Group]):
    permissions = RightsField(accounts.rights(), label="Rights", widget=forms.CheckboxSelectMultiple)


class Groups(ForSuperusers):
    actions = None
    form = GroupForm
    list_display = ["name", "rights"]
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[Group]:
        return Group.objects.prefetch_related("permissions")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_add_permission(request)

    def rights(self, group: Group) -> str:
        return "; ".join(right.name for right in group.permissions.all())
