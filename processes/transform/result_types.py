"""Gives each result a type that every export can take."""

from exports.common.errors import DataError
from processes.transform.decimal_arithmetic import INTEGER, QUOTIENT_SCALE, WIDEST, as_decimal, scale_of
from processes.transform.settings import Formula, FormulaType

# The places that a quotient keeps when no scale is given.
SHOWN_SCALE = 10
NATURAL_TYPES: dict[str, FormulaType] = {
    "BOOLEAN": "boolean",
    "FLOAT": "float",
    "DOUBLE": "float",
    "DATE": "date",
    "UBIGINT": "decimal",
}
PLAIN_CASTS = {"text": "VARCHAR", "boolean": "BOOLEAN", "time": "TIME"}


def as_result(sql: str, kind: str, wanted: Formula, has_divided: bool) -> str:
    """Wrap an expression in the cast to its result's type. `kind` is the type that DuckDB gives it."""
    has_digits = wanted.scale is not None or wanted.precision is not None
    target = wanted.type or ("decimal" if has_digits else _natural_type(kind))
    if kind == "BLOB" and wanted.type is None:
        return sql
    if target == "decimal":
        return _as_decimal(sql, kind, wanted, has_divided)
    if target == "integer":
        if INTEGER.fullmatch(kind) or kind == "BOOLEAN":
            return f"CAST({sql} AS BIGINT)"
        number = as_decimal(sql, QUOTIENT_SCALE) if scale_of(kind) is None and kind != "DOUBLE" else sql
        return _cast_or_fail(number, "{} % 1 <> 0", "BIGINT", "is not a whole number. Use round()")
    if target == "float":
        return _cast_or_fail(f"CAST({sql} AS DOUBLE)", "NOT isfinite({})", "DOUBLE", "is not a finite number")
    if target in ("date", "datetime"):
        name = "DATE" if target == "date" else "TIMESTAMPTZ" if kind == "TIMESTAMP WITH TIME ZONE" else "TIMESTAMP"
        outside = "{} NOT BETWEEN DATE '0001-01-01' AND TIMESTAMP '9999-12-31 23:59:59.999999'"
        return _cast_or_fail(f"CAST({sql} AS {name})", outside, name, "is outside the years 1 to 9999")
    if target == "text" and has_divided and (scale_of(kind) or 0) > SHOWN_SCALE:
        sql = as_decimal(sql, SHOWN_SCALE)
    return f"CAST({sql} AS {PLAIN_CASTS[target]})"


def _natural_type(kind: str) -> FormulaType:
    """Give the type of a formula that asks for none."""
    if kind in NATURAL_TYPES:
        return NATURAL_TYPES[kind]
    if scale_of(kind) is not None:
        return "integer" if INTEGER.fullmatch(kind) else "decimal"
    if kind.startswith("TIME") and not kind.endswith("]"):
        return "datetime" if kind.startswith("TIMESTAMP") else "time"
    return "text"


def _as_decimal(sql: str, kind: str, wanted: Formula, has_divided: bool) -> str:
    scale = scale_of(kind) if wanted.scale is None else wanted.scale
    if scale is None:
        raise DataError("Give a scale: the expression does not say how many decimal places its result has.")
    if wanted.scale is None and has_divided:
        scale = min(scale, SHOWN_SCALE)
    precision = wanted.precision or WIDEST
    if scale > precision:
        raise DataError(f"Give a scale: the result's {scale} decimal places do not fit a precision of {precision}.")
    # A float is read as it is written, so that 1.005 rounds up.
    return as_decimal(f"CAST({sql} AS VARCHAR)" if kind in ("FLOAT", "DOUBLE") else sql, scale, precision)


def _cast_or_fail(sql: str, is_bad: str, kind: str, reason: str) -> str:
    """Write a cast that fails with `reason` for the values that meet `is_bad`."""
    # TRY cannot hold error(), so a cast that is bound to fail carries the reason, marked for the engine to find.
    failure = f"CAST('«' || {sql} || ' {reason}»' AS {kind})"
    return f"CASE WHEN {is_bad.format(sql)} THEN {failure} ELSE CAST({sql} AS {kind}) END"
