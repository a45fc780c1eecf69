from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize

from processes.admin.operations.pages import LIST_SIZE, action_for, chosen_ids, keyset_pager, redirect_back, render_page
from processes.inputs import lookups
from processes.models import Lookup
from processes.operations.searching import find_lookups, lookup_names
from processes.permissions import Role


def lookup_list(request: HttpRequest) -> HttpResponse:
    name = request.GET.get("name", "")
    matching = find_lookups(name=name, text=request.GET.get("q", "").strip())
    # Within one name, only the order of its index needs no sort.
    pager = keyset_pager(request, matching, LIST_SIZE, order="digest" if name else "-id")
    pager.rows.sort(key=lambda lookup: lookup.updated_at, reverse=True)
    return render_page(request, "operations/lookups", "Lookups", pager=pager, name=name, names=lookup_names())


@action_for(Role.OPERATOR)
def delete(request: HttpRequest) -> HttpResponse:
    with transaction.atomic():
        if name := request.POST.get("name"):
            count = lookups.delete(name)
        else:
            count = sum(
                lookups.delete(each.name, each.key) for each in Lookup.objects.filter(pk__in=chosen_ids(request))
            )
    messages.success(request, f"Deleted {count:,} lookup{pluralize(count)}.")
    return redirect_back(request)
