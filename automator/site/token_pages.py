"""Everybody makes and revokes their own tokens. Administrators also see and revoke those of others."""

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from automator.models import Token
from automator.tokens import issue_token
from processes.admin.operations.pages import LIST_SIZE, action_for, keyset_pager, render_page
from processes.permissions import Role, can_administer
from processes.support.storable import storable


def token_list(request: HttpRequest) -> HttpResponse:
    secret = None
    if request.method == "POST":
        # Shown in this answer alone. A message would leave it in a cookie or in the session.
        secret = issue_token(request.user, storable(request.POST.get("name", "").strip())[:100])
    pager = keyset_pager(request, _visible(request), LIST_SIZE, rows=Token.objects.select_related("user"))
    return render_page(request, "accounts/tokens", "API tokens", pager=pager, secret=secret)


@action_for(Role.VIEWER)
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(_visible(request), pk=pk)
    token.delete()
    messages.success(request, f"The token {token} is revoked.")
    return redirect("admin:automator_token_changelist")


def _visible(request: HttpRequest) -> QuerySet[Token]:
    return Token.objects.all() if can_administer(request.user) else Token.objects.filter(user=request.user.pk)
