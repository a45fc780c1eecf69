"""Registers the pages of users and of API tokens."""

from django.contrib import admin
from django.contrib.auth.models import Group, User

from automator.models import Token
from automator.site import token_pages
from automator.site.users import UserAdmin
from processes.admin.operations.pages import PagesAdmin

# The four groups are fixed, and a user's page chooses among them.
admin.site.unregister([Group, User])
admin.site.register(User, UserAdmin)


@admin.register(Token)
class TokenAdmin(PagesAdmin):
    pages = [("", token_pages.token_list, "changelist"), ("<int:pk>/revoke/", token_pages.revoke, "revoke")]
