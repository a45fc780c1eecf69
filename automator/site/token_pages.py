"""The pages on which people make and revoke API tokens."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from automator.models import Token
from automator.tokens import issue_token
from processes.admin.access import require, user_of, visible_or_404
from processes.admin.operations.pages import LIST_SIZE, action_for, keyset_pager, render_page
from processes.permissions import Permission, visible
from processes.support.storable import storable


def token_list(request: HttpRequest) -> HttpResponse:
    """Lists the tokens that the user sees. A POST makes a new one first."""
    require(request, Permission.MANAGE_TOKENS)
    secret = None
    if request.method == "POST":
        # Shown in this answer alone. A message would leave it in a cookie or in the session.
        secret = issue_token(user_of(request), storable(request.POST.get("name", "").strip())[:100])
    pager = keyset_pager(
        request, visible(request.user, Token.objects.all()), LIST_SIZE, rows=Token.objects.select_related("user")
    )
    return render_page(request, "accounts/tokens", "API tokens", pager=pager, secret=secret)


@action_for(Permission.MANAGE_TOKENS)
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = visible_or_404(request, Token.objects.all(), pk, Permission.MANAGE_TOKENS)
    token.delete()
    messages.success(request, f"The token {token} is revoked.")
    return redirect("admin:automator_token_changelist")
