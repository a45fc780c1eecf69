"""Who is asking, how errors are told, and how lists are paged."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import Field, NinjaAPI, Schema
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.security import HttpBearer

from automator.tokens import bearer_of
from exports.common.errors import AutomatorError, SettingError
from processes.operations.paging import page_of
from processes.permissions import Role, role_of

LARGEST_ID = 2**63 - 1
Id = Annotated[int, Field(ge=0, le=LARGEST_ID)]


class Problem(Schema):
    detail: str


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1000, description="The most items in one answer.")
    after: Id | None = Field(None, description="Where to go on. The answer's `next` has it filled in.")


class Bearer(HttpBearer):
    def __init__(self, role: Role) -> None:
        self.role = role
        super().__init__()

    def authenticate(self, request: HttpRequest, token: str) -> Any:
        user = bearer_of(request)
        if user is None:
            return None
        if role_of(user) < self.role:
            raise HttpError(403, f"That takes the role {self.role.label}.")
        request.user = user
        return user


api = NinjaAPI(
    title="Automator",
    version="1",
    description="Send `Authorization: Bearer TOKEN`. A token may do what its user may.",
    urls_namespace="api",
    # So that an operation that names no role is not left open.
    auth=Bearer(Role.ADMINISTRATOR),
    openapi_url=None,
)


def operation(method: str, path: str, role: Role, answer: type[Schema], status: int = 200) -> Callable[[Any], Any]:
    """The view gives plain data. `answer` describes that for the OpenAPI document, and tests hold it to its word."""

    def register(view: Any) -> Any:
        def respond(request: HttpRequest, **arguments: Any) -> HttpResponse:
            if request.GET:
                _refuse_unknown(request, _query_names(path, method))
            return JsonResponse(view(request, **arguments), status=status)

        return api.api_operation(
            [method],
            path,
            auth=Bearer(role),
            response={status: answer, frozenset({400, 401, 403, 404, 409, 422}): Problem},
            tags=[path.split("/")[1].capitalize()],
            operation_id=view.__name__,
            url_name=view.__name__,
            openapi_extra={"x-role": role.label},
        )(functools.wraps(view)(respond))

    return register


def _refuse_unknown(request: HttpRequest, known: list[str]) -> None:
    """Passed over, a misspelt filter would list or delete everything, and `?page=2` would give the first page."""
    for name in request.GET:
        if name not in known:
            raise SettingError(f"There is no query parameter {name!r} here. It takes: {', '.join(known) or 'none'}.")


@functools.cache
def _query_names(path: str, method: str) -> list[str]:
    described = api.get_openapi_schema(path_prefix="/")["paths"][path][method.lower()]
    return [each["name"] for each in described["parameters"] if each["in"] == "query"]


def listing(
    request: HttpRequest, paging: Paging, matching: QuerySet[Any], report: Callable[[Any], Any], **options: Any
) -> dict[str, Any]:
    page = page_of(matching, paging.limit, after=paging.after, **options)
    query = request.GET.copy()
    query["after"] = str(page.after)
    return {
        "items": [report(row) for row in page.rows],
        "next": None if page.after is None else f"{request.path}?{query.urlencode()}",
    }


def one(rows: QuerySet[Any], **condition: Any) -> Any:
    try:
        return rows.get(**condition)
    except ObjectDoesNotExist:
        raise Http404(f"There is no {rows.model._meta.verbose_name} {next(iter(condition.values()))!r}.") from None


@api.exception_handler(AuthenticationError)
def _no_token(request: HttpRequest, error: Exception) -> HttpResponse:
    detail = "Give a valid token, as: Authorization: Bearer TOKEN"
    return JsonResponse({"detail": detail}, status=401, headers={"WWW-Authenticate": "Bearer"})


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, error: Exception) -> HttpResponse:
    return JsonResponse({"detail": str(error)}, status=404)


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, error: Any) -> HttpResponse:
    return JsonResponse({"detail": " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors)}, status=422)


@api.exception_handler(AutomatorError)
def _refused(request: HttpRequest, error: Exception) -> HttpResponse:
    return JsonResponse({"detail": str(error)}, status=422 if isinstance(error, SettingError) else 409)
