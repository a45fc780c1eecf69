"""What a job's expressions see beside the rows. A replay gets the same from an output's recipe."""

from pathlib import Path

from django.conf import settings

from processes.macros.naming import MacroValues
from processes.transform.context import ExpressionContext


def expression_context(macros: MacroValues, timezone: str, scratch: Path) -> ExpressionContext:
    return ExpressionContext(
        run_date=macros.time.date(),
        business_date=macros.day,
        parameters={name: parameter.value for name, parameter in macros.parameters.items()},
        scratch=scratch,
        memory_limit=settings.EXPRESSION_MEMORY,
        timezone=timezone,
    )
